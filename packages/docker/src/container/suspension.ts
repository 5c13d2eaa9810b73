import { setTimeout as sleep } from "node:timers/promises";
import type { EnvError, EnvHandle } from "@execenv/core";
import { failure, show, throwIfAborted } from "@execenv/core/adapter";
import { sandboxTakenOver } from "@execenv/posix/internal";
import type { ContainerInspectInfo, Container as DockerContainer } from "dockerode";
import type { Daemon } from "../daemon/daemon.ts";
import { explain, Refusal } from "../errors.ts";
import { runToEnd } from "../exec/run.ts";
import { Container, inspect, lossOf, REQUEST_LIMIT_MS } from "./container.ts";
import { leaveMark } from "./marks.ts";
import { RESUMED_MARK } from "./takeover.ts";
import { awaitVacancy, inUse } from "./vacancy.ts";

const CATCH_UP_MS = 15_000;
const POLL_MS = 20;
const FREEZE_ATTEMPTS = 20;
const FREEZE_PAUSE_MS = 50;

/** Thaws the container of a handle. It must be the run that was paused: another has none of its processes. */
export async function wake(daemon: Daemon, handle: EnvHandle, abortSignal: AbortSignal): Promise<Container> {
  const { id, name, startedAt } = handle;
  if (typeof id !== "string" || !/^[\da-f]{64}$/.test(id) || typeof startedAt !== "string") {
    throw failure("invalid", "The handle does not name a container. Pass what suspend gave, unchanged.");
  }
  const look = async (): Promise<ContainerInspectInfo> => {
    const info = await inspect(daemon, id, abortSignal);
    const loss = lossOf(typeof name === "string" ? name : id, startedAt, info);
    if (loss || !info) throw loss;
    return info;
  };
  const container = new Container(daemon, await awaitVacancy(daemon, look, abortSignal));
  throwIfAborted(abortSignal);
  // Of envs that resume it at once, the daemon lets one unpause it.
  if (container.info.State.Paused && !(await setPaused(daemon, container, false))) throw inUse(container.info);
  await catchUp(container);
  // The container is awake by now, so a failure must not end the resume. The mark only matters if a former owner returns.
  await leaveMark(daemon, id, RESUMED_MARK).catch(() => {});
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

export async function pause(daemon: Daemon, container: Container): Promise<void> {
  if (await container.isTakenOver()) throw sandboxTakenOver(`container ${show(container.name)}`);
  await setPaused(daemon, container, true);
}

/**
 * False if the daemon has refused because another client was first. After a failure the daemon is asked how things
 * stand, since only the answer may have been lost.
 */
async function setPaused(daemon: Daemon, { info, name, starts }: Container, paused: boolean): Promise<boolean> {
  const limit = AbortSignal.timeout(REQUEST_LIMIT_MS);
  const action = paused ? "pause" : "unpause";
  try {
    // A paused container takes no mark, and one that has been woken must have it already.
    if (paused) await leaveMark(daemon, info.Id, "execenv-handed-over");
    const container = daemon.api(limit).getContainer(info.Id);
    await starts.between(() => (paused ? freeze(container, name) : container.unpause()), limit);
    return true;
  } catch (thrown) {
    const now = await inspect(daemon, info.Id, limit);
    const loss = lossOf(name, info.State.StartedAt, now);
    if (loss || now?.State.Paused !== paused) throw loss ?? explain(`${action} the container ${show(name)}`, thrown);
    // Above 501 it is a proxy that answers.
    return !(thrown instanceof Refusal && thrown.status <= 501);
  }
}

/** With cgroup v1, runc gives up on processes that are slow to stop. It thaws them all, and leaves the retry to us. */
async function freeze(container: DockerContainer, name: string): Promise<void> {
  for (let attempt = 0; attempt < FREEZE_ATTEMPTS; attempt++) {
    try {
      return await container.pause();
    } catch (thrown) {
      if (!(thrown instanceof Refusal && thrown.message.includes("unable to freeze"))) throw thrown;
    }
    await sleep(FREEZE_PAUSE_MS);
  }
  const message = `Docker could not freeze the processes of the container ${show(name)}. Try again when it is less busy.`;
  throw failure("connect_failed", message, { reason: "timeout" });
}
