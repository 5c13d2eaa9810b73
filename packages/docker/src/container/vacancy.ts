import { setTimeout as sleep } from "node:timers/promises";
import type { RemoteExecutionError } from "@execenv/core";
import { show } from "@execenv/core/adapter";
import { sandboxInUse } from "@execenv/posix/internal";
import type { ContainerInspectInfo } from "dockerode";
import type { Daemon } from "../daemon/daemon.ts";
import { inspectExecs } from "../exec/inspect.ts";
import { isMark, leaveMark } from "./marks.ts";

/** A live owner replaces lost shells well within this time. */
const QUIET_MS = 1000;
/** Keeps envs that resume at once from getting in each other's way twice. */
const JITTER_MS = 500;
/** How long the shells of an owner that has just died may take to end their commands. */
const GRACE_MS = 3000;
const POLL_MS = 100;

export function inUse({ Name }: ContainerInspectInfo): RemoteExecutionError {
  return sandboxInUse(`container ${show(Name.slice(1))}`, "another client is working in it");
}

/**
 * Gives the container once it is paused or nobody works in it, and else throws `in_use`. A live owner always has
 * shells open, and those of a dead one end with its connections, on whatever machine it ran.
 */
export async function awaitVacancy(
  daemon: Daemon,
  look: () => Promise<ContainerInspectInfo>,
  abortSignal: AbortSignal,
): Promise<ContainerInspectInfo> {
  const startedAt = performance.now();
  const quietUntil = (): number => performance.now() + QUIET_MS + Math.random() * JITTER_MS;
  let vacantAt = quietUntil();
  let info = await look();
  const seen = new Set(info.ExecIDs);
  const marks = new Set<string>();
  let isAnnounced = false;
  for (; !info.State.Paused; info = await look()) {
    const ids = (info.ExecIDs ?? []).filter((id) => !marks.has(id));
    const execs = await inspectExecs(daemon, ids, abortSignal);
    // The daemon does not end a terminal whose client has gone, so a terminal says nothing.
    const isWorkedIn = execs.some(({ Running, ProcessConfig }) => Running && !ProcessConfig?.tty);
    const hasNewExec = ids.some((id) => !seen.has(id));
    for (const id of ids) seen.add(id);
    for (const exec of execs.filter(isMark)) marks.add(exec.ID);

    if (isWorkedIn || hasNewExec) {
      // A new mark is that of another env which waits, and may yet give way.
      const isRival = !isWorkedIn && execs.some(isMark);
      if (!isRival && performance.now() - startedAt > GRACE_MS) throw inUse(info);
      [vacantAt, isAnnounced] = [quietUntil(), false];
    } else if (isAnnounced) {
      break;
    } else if (performance.now() > vacantAt) {
      // Another env that is waiting sees this mark and waits anew. One more look shows whether it has left its own.
      marks.add(await leaveMark(daemon, info.Id, "execenv-handed-over"));
      isAnnounced = true;
      continue;
    }
    await sleep(POLL_MS, undefined, { signal: abortSignal });
  }
  return info;
}
