import { setTimeout as sleep } from "node:timers/promises";
import type { EnvError, EnvHandle } from "@execenv/core";
import { failure, show, throwIfAborted } from "@execenv/core/adapter";
import type { Daemon } from "../daemon/daemon.ts";
import { explain } from "../errors.ts";
import { runToEnd } from "../exec/run.ts";
import { Container, inspect, lossOf, REQUEST_LIMIT_MS } from "./container.ts";
import { leaveMark } from "./marks.ts";

const CATCH_UP_MS = 15_000;
const POLL_MS = 20;

/** Thaws the container of a handle. It must be the run that was paused: another has none of its processes. */
export async function wake(daemon: Daemon, handle: EnvHandle, abortSignal: AbortSignal): Promise<Container> {
  const { id, name, startedAt } = handle;
  if (typeof id !== "string" || !/^[\da-f]{64}$/.test(id) || typeof startedAt !== "string") {
    throw failure("invalid", "The handle does not name a container. Pass what suspend gave, unchanged.");
  }
  const info = await inspect(daemon, id, abortSignal);
  const loss = lossOf(typeof name === "string" ? name : id, startedAt, info);
  if (loss || !info) throw loss;
  throwIfAborted(abortSignal);
  const container = new Container(daemon, info);
  if (info.State.Paused) await setPaused(daemon, container, false);
  else await leaveMark(daemon, id, "execenv-handed-over");
  await catchUp(container);
  return container;
}

/**
 * The daemon applies the runtime's reports late and in order, so that of a recent pause can mark the container as paused
 * once more. The end of an exec is reported behind them. Any other failure is left for the connect to meet.
 */
async function catchUp(container: Container): Promise<void> {
  const limit = AbortSignal.timeout(CATCH_UP_MS);
  while (!limit.aborted) {
    try {
      await runToEnd(await container.exec(["sh", "-c", ":"], undefined, limit), limit);
      return;
    } catch (thrown) {
      if ((thrown as EnvError).reason !== "paused") return;
      await sleep(POLL_MS);
    }
  }
}

/** After a failure the daemon is asked how things stand, since only the answer may have been lost. */
export async function setPaused(daemon: Daemon, { info, name, starts }: Container, paused: boolean): Promise<void> {
  const limit = AbortSignal.timeout(REQUEST_LIMIT_MS);
  const action = paused ? "pause" : "unpause";
  try {
    // A paused container takes no mark, and one that has been woken must have it already.
    if (paused) await leaveMark(daemon, info.Id, "execenv-handed-over");
    await starts.between(() => daemon.api(limit).getContainer(info.Id)[action](), limit);
  } catch (thrown) {
    const now = await inspect(daemon, info.Id, limit);
    const loss = lossOf(name, info.State.StartedAt, now);
    if (loss || now?.State.Paused !== paused) throw loss ?? explain(`${action} the container ${show(name)}`, thrown);
  }
}
