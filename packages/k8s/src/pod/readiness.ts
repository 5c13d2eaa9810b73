import type { RemoteExecutionError } from "@execenv/core";
import { onAbort, settledWithin } from "@execenv/core/adapter";
import { temporaryFailure } from "@execenv/core/internal";
import type { V1Pod } from "@kubernetes/client-node";
import type { Api } from "../cluster/api.ts";
import { reasonSentence } from "../errors.ts";
import { describePod, type PodName, type Target } from "./address.ts";
import { containerStatuses, podTermination } from "./loss.ts";
import { startFailure, terminatedDuringStart } from "./start-failures.ts";
import { watchPod } from "./watch.ts";

export const DEFAULT_START_TIMEOUT_MS: number = 5 * 60_000;
/** How long a pod may be unschedulable: enough for a just-deleted pod to free its node, or for a volume to be bound. */
const UNSCHEDULABLE_TIMEOUT_MS = 3000;

/** A pod that may not be running yet, in its last known state, and the name of the container to run commands in. */
export interface PendingPod extends PodName {
  pod: V1Pod;
  container: string;
}

/** Waits until the container is running. Rejects early if the pod's status shows that it never will be. */
export async function awaitRunning(
  api: Api,
  pending: PendingPod,
  startTimeoutMs: number | undefined,
  abortSignal: AbortSignal,
): Promise<Target> {
  const watching = new AbortController();
  const cancel = onAbort(abortSignal, () => watching.abort());
  let latest = pending.pod;
  let unschedulableTimer: NodeJS.Timeout | undefined;
  const running = new Promise<Target>((resolve, reject) => {
    const onPending = (pod: V1Pod): void => {
      latest = pod;
      if (startTimeoutMs === undefined && isUnschedulable(pod)) {
        unschedulableTimer ??= setTimeout(() => reject(unschedulable(latest, pending)), UNSCHEDULABLE_TIMEOUT_MS);
      } else {
        clearTimeout(unschedulableTimer);
        unschedulableTimer = undefined;
      }
    };
    firstRunningState(watchPod(api, pending, pending.pod, watching.signal), pending, onPending).then(resolve, reject);
  });
  const timeoutMs = startTimeoutMs ?? DEFAULT_START_TIMEOUT_MS;
  const inTime = await settledWithin(running, timeoutMs);
  clearTimeout(unschedulableTimer);
  cancel();
  watching.abort();
  if (inTime) return running;
  throw isUnschedulable(latest) ? unschedulable(latest, pending) : timedOut(latest, pending, timeoutMs);
}

async function firstRunningState(
  states: AsyncIterable<V1Pod | undefined>,
  pending: PendingPod,
  onPending: (pod: V1Pod) => void,
): Promise<Target> {
  const { namespace, name, container } = pending;
  const uid = pending.pod.metadata?.uid ?? "";
  const subject = describePod(pending);
  for await (const pod of states) {
    const termination = podTermination(pod, uid);
    if (termination) throw terminatedDuringStart(termination, subject);
    if (!pod) break;
    const { state, containerID } = containerStatuses(pod).find((status) => status.name === container) ?? {};
    if (state?.running && containerID) return { namespace, name, uid, container, containerId: containerID };
    const failure = startFailure(pod, container, subject);
    if (failure) throw failure;
    onPending(pod);
  }
  throw temporaryFailure("removed", `The ${subject} was deleted.`);
}

function schedulingProblem(pod: V1Pod): string | undefined {
  return pod.status?.conditions?.find(({ type, reason }) => type === "PodScheduled" && reason === "Unschedulable")
    ?.message;
}

/** A pod with a nominated node does not count, since the scheduler is evicting other pods to make room for it. */
function isUnschedulable(pod: V1Pod): boolean {
  return schedulingProblem(pod) !== undefined && !pod.status?.nominatedNodeName;
}

function unschedulable(pod: V1Pod, name: PodName): RemoteExecutionError {
  const advice = 'Ask for less, or give a cluster that adds nodes time to do so with "startTimeoutMs".';
  const message = `No node can take ${describePod(name)}: ${reasonSentence(schedulingProblem(pod))} ${advice}`;
  return temporaryFailure("unschedulable", message);
}

function timedOut(pod: V1Pod, pending: PendingPod, timeoutMs: number): RemoteExecutionError {
  const { namespace, name, container } = pending;
  const state = containerStatuses(pod).find((status) => status.name === container)?.state?.waiting?.reason ?? "Pending";
  const advice = `See why with "kubectl events -n ${namespace} --for pod/${name}", or raise "startTimeoutMs".`;
  const message = `The ${describePod(pending)} was still in the state ${state} after ${timeoutMs} ms. ${advice}`;
  return temporaryFailure("timeout", message);
}
