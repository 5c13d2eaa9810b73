import type { RemoteExecutionError } from "@execenv/core";
import { failure } from "@execenv/core/adapter";
import { LAPSED_EXIT_CODE } from "@execenv/posix/sandbox";
import type { V1ContainerStateTerminated, V1ContainerStatus, V1Pod } from "@kubernetes/client-node";
import { reasonSentence } from "../errors.ts";
import { describePod, type Target } from "./address.ts";

/** Why a pod or container has ended. `text` follows "The pod NAME" in a message. */
export interface Termination {
  reason: "evicted" | "expired" | "oom" | "removed" | "stopped";
  text: string;
}

/** Returns `environment_lost` if the target is gone. `pod` is the pod that now has the target's name, if any. */
export function podLoss(pod: V1Pod | undefined, target: Target): RemoteExecutionError | undefined {
  const termination = podTermination(pod, target.uid) ?? containerRunTermination(pod, target);
  if (!termination) return undefined;
  const { reason, text } = termination;
  return failure("environment_lost", `The ${describePod(target)} ${text} Create a new env.`, { reason });
}

/** Whether the pod with this `uid` was deleted, evicted or has passed its deadline. */
export function podTermination(pod: V1Pod | undefined, uid: string | undefined): Termination | undefined {
  if (!pod) return { reason: "removed", text: "was deleted." };
  if (pod.metadata?.uid !== uid) return { reason: "removed", text: "was deleted, and another has taken its name." };
  const { reason, message, conditions, phase } = pod.status ?? {};
  if (reason === "Evicted") return { reason: "evicted", text: `was evicted (Evicted): ${reasonSentence(message)}` };
  if (reason === "DeadlineExceeded") return { reason: "expired", text: "has reached its activeDeadlineSeconds." };
  const isDeleted = Boolean(pod.metadata?.deletionTimestamp);
  // The condition alone is not enough, because it announces a disruption that may still be cancelled.
  const disruption = conditions?.find(({ type, status }) => type === "DisruptionTarget" && status === "True");
  if (disruption && (isDeleted || phase !== "Running")) {
    return { reason: "evicted", text: `was evicted (${disruption.reason}): ${reasonSentence(disruption.message)}` };
  }
  return isDeleted ? { reason: "removed", text: "was deleted." } : undefined;
}

export function containerTermination(name: string, ended: V1ContainerStateTerminated | undefined): Termination {
  if (ended?.reason === "OOMKilled") {
    return { reason: "oom", text: `ran out of memory in container "${name}" (OOMKilled). Raise its memory limit.` };
  }
  if (ended?.exitCode === LAPSED_EXIT_CODE) return { reason: "expired", text: "has stopped, since its lease lapsed." };
  const how = ended ? `ended with exit code ${ended.exitCode}` : "is no longer running";
  return { reason: "stopped", text: `has stopped: its container "${name}" ${how}.` };
}

/** Includes init containers, which can be sidecars, and ephemeral containers, since an env can attach to either. */
export function containerStatuses(pod: V1Pod | undefined): V1ContainerStatus[] {
  const { initContainerStatuses = [], containerStatuses = [], ephemeralContainerStatuses = [] } = pod?.status ?? {};
  return [...initContainerStatuses, ...containerStatuses, ...ephemeralContainerStatuses];
}

function containerRunTermination(pod: V1Pod | undefined, { container, containerId }: Target): Termination | undefined {
  const { state, lastState, containerID } = containerStatuses(pod).find(({ name }) => name === container) ?? {};
  const ended = [state?.terminated, lastState?.terminated].find((run) => run?.containerID === containerId);
  // A loss is permanent, so do not report one just because the status is missing, as it is while a kubelet restarts.
  const isReplaced = Boolean(containerID) && containerID !== containerId;
  const isOver = ["Failed", "Succeeded"].includes(pod?.status?.phase ?? "");
  return ended || isReplaced || isOver ? containerTermination(container, ended) : undefined;
}
