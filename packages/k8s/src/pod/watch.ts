import type { IncomingMessage } from "node:http";
import { EnvError } from "@execenv/core";
import { isRecord, onAbort } from "@execenv/core/adapter";
import { Backoff, parseJsonObject, sleep } from "@execenv/core/internal";
import type { V1Pod } from "@kubernetes/client-node";
import type { Api } from "../cluster/api.ts";
import { notKubernetes } from "../errors.ts";
import { describePod, type PodName, podsPath, readPod } from "./address.ts";

/** The server is asked to end each watch after this long, so a watch that lasts longer has stalled. */
const WATCH_SECONDS = 20;
const STALLED_MS = (WATCH_SECONDS + 5) * 1000;
const RESTART_DELAY_MS = 100;
const MAX_RETRIES = 4;
/** A Kubernetes object is at most 3 MiB. */
const MAX_EVENT_LENGTH = 4 * 1024 * 1024;

/** Yields `first`, then each new state of the pod, or `undefined` once it is gone. A broken watch is restarted. */
export async function* watchPod(
  api: Api,
  pod: PodName,
  first: V1Pod,
  abortSignal: AbortSignal,
): AsyncGenerator<V1Pod | undefined> {
  yield first;
  const backoff = new Backoff({ firstMs: 2 * RESTART_DELAY_MS });
  for (let version = first.metadata?.resourceVersion; ; version = undefined) {
    try {
      yield* watchOnce(api, pod, version, abortSignal);
      backoff.reset();
      await sleep(RESTART_DELAY_MS, abortSignal);
    } catch (error) {
      if (!(error instanceof EnvError && error.retryable) || backoff.count === MAX_RETRIES) throw error;
      await sleep(backoff.next(), abortSignal);
    }
  }
}

async function* watchOnce(
  api: Api,
  pod: PodName,
  version: string | undefined,
  abortSignal: AbortSignal,
): AsyncGenerator<V1Pod | undefined> {
  const query = new URLSearchParams({
    watch: "true",
    fieldSelector: `metadata.name=${pod.name}`,
    timeoutSeconds: String(WATCH_SECONDS),
    ...(version && { resourceVersion: version }),
  });
  const response = await api.stream({
    action: `watch ${describePod(pod)}`,
    path: `${podsPath(pod.namespace)}?${query.toString()}`,
    abortSignal,
  });
  const stop = (): void => void response.destroy();
  const cancel = onAbort(abortSignal, stop);
  const timer = setTimeout(stop, STALLED_MS);
  try {
    // A watch without a version does not report a pod that was deleted before it began, so read the pod as well.
    if (!version) yield await readPod(api, pod, { abortSignal });
    for await (const line of linesOf(response)) {
      const { type, object } = parseJsonObject(line) ?? {};
      if (type === "ERROR") return;
      // Do not yield `undefined` for a malformed event: the caller would read that as a deleted pod.
      if (!isRecord(object)) throw notKubernetes(api.server);
      yield object;
      if (type === "DELETED") yield undefined;
    }
  } finally {
    clearTimeout(timer);
    cancel();
    stop();
  }
}

/** Yields the response's lines until it ends or fails. An overlong line is yielded unfinished, as the last. */
async function* linesOf(response: IncomingMessage): AsyncGenerator<string> {
  let rest = "";
  try {
    for await (const text of response.setEncoding("utf8")) {
      const lines = (text as string).split("\n");
      lines[0] = rest + lines[0];
      rest = lines.pop() ?? "";
      yield* lines.filter(Boolean);
      if (rest.length > MAX_EVENT_LENGTH) return yield rest;
    }
  } catch {
    // Ignore a broken connection. The next watch starts from the pod's current state.
  }
}
