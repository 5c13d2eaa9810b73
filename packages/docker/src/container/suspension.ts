import type { EnvHandle } from "@execenv/core";
import { failure, show, throwIfAborted } from "@execenv/core/adapter";
import type { Daemon } from "../daemon/daemon.ts";
import { explain } from "../errors.ts";
import { Container, inspect, lossOf, REQUEST_LIMIT_MS } from "./container.ts";

/** Thaws the container of a handle. It must be the run that was paused: another has none of its processes. */
export async function wake(daemon: Daemon, handle: EnvHandle, abortSignal: AbortSignal): Promise<Container> {
  const { id, name, startedAt } = handle;
  if (typeof id !== "string" || !/^[\da-f]{64}$/.test(id) || typeof startedAt !== "string") {
    throw failure("invalid", "The handle does not name a container. Pass what suspend gave, unchanged.");
  }
  const info = await inspect(daemon, id, abortSignal);
  const loss = lossOf(String(name), startedAt, info);
  if (loss || !info) throw loss;
  throwIfAborted(abortSignal);
  const container = new Container(daemon, info);
  if (info.State.Paused) await setPaused(daemon, container, false);
  return container;
}

/** After a failure the daemon is asked how things stand, since only the answer may have been lost. */
export async function setPaused(daemon: Daemon, { info, name, starts }: Container, paused: boolean): Promise<void> {
  const limit = AbortSignal.timeout(REQUEST_LIMIT_MS);
  const action = paused ? "pause" : "unpause";
  try {
    await starts.between(() => daemon.api(limit).getContainer(info.Id)[action](), limit);
  } catch (thrown) {
    const now = await inspect(daemon, info.Id, limit);
    const loss = lossOf(name, info.State.StartedAt, now);
    if (loss || now?.State.Paused !== paused) throw loss ?? explain(`${action} the container ${show(name)}`, thrown);
  }
}
