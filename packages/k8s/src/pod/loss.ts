import type { RemoteExecutionError } from "@execenv/core";
import { failure } from "@execenv/core/adapter";
import { LAPSED_EXIT_CODE } from "@execenv/posix/sandbox";
import type { V1ContainerStateTerminated, V1ContainerStatus, V1Pod } from "@kubernetes/client-node";
import { sentence } from "../errors.ts";
import { describePod, type Target } from "./address.ts";

/** Why a pod or container has ended. `text` completes "The pod …". */
export interface Ending {
  reason: "evicted" | "expired" | "oom" | "removed" | "stopped";
  text: string;
}

/** The error for a target that `pod`, the one that has its name now, shows to be gone. */
export function lossOf(pod: V1Pod | undefined, target: Target): RemoteExecutionError | undefined {
  const ending = podEnding(pod, target.uid) ?? runEnding(pod, target);
  if (!ending) return undefined;
  return failure("environment_lost", `The ${describePod(target)} ${ending.text} Create a new env.`, {
    reason: ending.reason,
  });
}

/** What has ended the pod with this `uid` from outside, if anything. */
export function podEnding(pod: V1Pod | undefined, uid: string | undefined): Ending | undefined {
  if (!pod) return { reason: "removed", text: "was deleted." };
  if (pod.metadata?.uid !== uid) return { reason: "removed", text: "was deleted, and another has taken its name." };
  const { reason, message, conditions, phase } = pod.status ?? {};
  if (reason === "Evicted") return { reason: "evicted", text: `was evicted (Evicted): ${sentence(message)}` };
  if (reason === "DeadlineExceeded") return { reason: "expired", text: "has reached its activeDeadlineSeconds." };
  const isDeleted = Boolean(pod.metadata?.deletionTimestamp);
  // The condition alone announces a disruption that may yet be called off.
  const disruption = conditions?.find(({ type, status }) => type === "DisruptionTarget" && status === "True");
  if (disruption && (isDeleted || phase !== "Running")) {
    return { reason: "evicted", text: `was evicted (${disruption.reason}): ${sentence(disruption.message)}` };
  }
  return isDeleted ? { reason: "removed", text: "was deleted." } : undefined;
}

export function containerEnding(name: string, ended: V1ContainerStateTerminated | undefined): Ending {
  if (ended?.reason === "OOMKilled") {
    return { reason: "oom", text: `ran out of memory in container "${name}" (OOMKilled). Raise its memory limit.` };
  }
  if (ended?.exitCode === LAPSED_EXIT_CODE) return { reason: "expired", text: "has stopped, since its lease lapsed." };
  const how = ended ? `ended with exit code ${ended.exitCode}` : "is no longer running";
  return { reason: "stopped", text: `has stopped: its container "${name}" ${how}.` };
}

/** Of every kind of container: init containers can be sidecars, and ephemeral ones can be entered too. */
export function containerStatuses(pod: V1Pod | undefined): V1ContainerStatus[] {
  const { initContainerStatuses = [], containerStatuses = [], ephemeralContainerStatuses = [] } = pod?.status ?? {};
  return [...initContainerStatuses, ...containerStatuses, ...ephemeralContainerStatuses];
}

function runEnding(pod: V1Pod | undefined, { container, containerId }: Target): Ending | undefined {
  const { state, lastState, containerID } = containerStatuses(pod).find(({ name }) => name === container) ?? {};
  const ended = [state?.terminated, lastState?.terminated].find((run) => run?.containerID === containerId);
  // A loss is final, so a status that merely lacks the container, as while a kubelet restarts, is none.
  const isReplaced = Boolean(containerID) && containerID !== containerId;
  const isOver = ["Failed", "Succeeded"].includes(pod?.status?.phase ?? "");
  return ended || isReplaced || isOver ? containerEnding(container, ended) : undefined;
}
