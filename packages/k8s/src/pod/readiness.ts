import type { RemoteExecutionError } from "@execenv/core";
import { onAbort, settledWithin } from "@execenv/core/adapter";
import { temporaryFailure } from "@execenv/core/internal";
import type { V1Pod } from "@kubernetes/client-node";
import type { Api } from "../cluster/api.ts";
import { sentence } from "../errors.ts";
import { describePod, type PodName, type Target } from "./address.ts";
import { containerStatuses, podEnding } from "./loss.ts";
import { endedEarly, startFailure } from "./start-failures.ts";
import { watchPod } from "./watch.ts";

export const DEFAULT_START_TIMEOUT_MS: number = 5 * 60_000;
/** Time for a pod that was just deleted to give up its place, or for a volume to be bound. */
const UNSCHEDULABLE_PATIENCE_MS = 3000;

/** A pod as it was last read, and the container that is wanted. */
export interface Candidate extends PodName {
  pod: V1Pod;
  container: string;
}

/** Waits until the container runs, and no longer than there is hope that it will. */
export async function awaitRunning(
  api: Api,
  candidate: Candidate,
  startTimeoutMs: number | undefined,
  abortSignal: AbortSignal,
): Promise<Target> {
  const watching = new AbortController();
  const cancel = onAbort(abortSignal, () => watching.abort());
  let latest = candidate.pod;
  let patience: NodeJS.Timeout | undefined;
  const running = new Promise<Target>((resolve, reject) => {
    const note = (pod: V1Pod): void => {
      latest = pod;
      if (startTimeoutMs === undefined && isUnschedulable(pod)) {
        patience ??= setTimeout(() => reject(unschedulable(latest, candidate)), UNSCHEDULABLE_PATIENCE_MS);
      } else {
        clearTimeout(patience);
        patience = undefined;
      }
    };
    follow(watchPod(api, candidate, candidate.pod, watching.signal), candidate, note).then(resolve, reject);
  });
  const limitMs = startTimeoutMs ?? DEFAULT_START_TIMEOUT_MS;
  const inTime = await settledWithin(running, limitMs);
  clearTimeout(patience);
  cancel();
  watching.abort();
  if (inTime) return running;
  throw isUnschedulable(latest) ? unschedulable(latest, candidate) : timedOut(latest, candidate, limitMs);
}

async function follow(
  states: AsyncIterable<V1Pod | undefined>,
  candidate: Candidate,
  note: (pod: V1Pod) => void,
): Promise<Target> {
  const { namespace, name, container } = candidate;
  const uid = candidate.pod.metadata?.uid ?? "";
  const subject = describePod(candidate);
  for await (const pod of states) {
    const ending = podEnding(pod, uid);
    if (ending) throw endedEarly(ending, subject);
    if (!pod) break;
    const { state, containerID } = containerStatuses(pod).find((status) => status.name === container) ?? {};
    if (state?.running && containerID) return { namespace, name, uid, container, containerId: containerID };
    const failure = startFailure(pod, container, subject);
    if (failure) throw failure;
    note(pod);
  }
  throw temporaryFailure("removed", `The ${subject} was deleted.`);
}

function schedulingProblem(pod: V1Pod): string | undefined {
  return pod.status?.conditions?.find(({ type, reason }) => type === "PodScheduled" && reason === "Unschedulable")
    ?.message;
}

/** With a nominated node, other pods are making room for it. */
function isUnschedulable(pod: V1Pod): boolean {
  return schedulingProblem(pod) !== undefined && !pod.status?.nominatedNodeName;
}

function unschedulable(pod: V1Pod, name: PodName): RemoteExecutionError {
  const advice = 'Ask for less, or give a cluster that adds nodes time to do so with "startTimeoutMs".';
  return temporaryFailure(
    "unschedulable",
    `No node can take ${describePod(name)}: ${sentence(schedulingProblem(pod))} ${advice}`,
  );
}

function timedOut(pod: V1Pod, candidate: Candidate, limitMs: number): RemoteExecutionError {
  const { namespace, name, container } = candidate;
  const state = containerStatuses(pod).find((status) => status.name === container)?.state?.waiting?.reason ?? "Pending";
  const advice = `See why with "kubectl events -n ${namespace} --for pod/${name}", or raise "startTimeoutMs".`;
  return temporaryFailure(
    "timeout",
    `The ${describePod(candidate)} was still in the state ${state} after ${limitMs} ms. ${advice}`,
  );
}
