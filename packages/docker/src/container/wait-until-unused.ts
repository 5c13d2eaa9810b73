import { setTimeout as sleep } from "node:timers/promises";
import type { RemoteExecutionError } from "@execenv/core";
import { show } from "@execenv/core/adapter";
import { sandboxInUse } from "@execenv/posix/internal";
import type { ContainerInspectInfo } from "dockerode";
import type { Daemon } from "../daemon/daemon.ts";
import { addMarker, inspectExecs, isMarker } from "./owner-markers.ts";

/** How long the container must have no running exec. A live owner reopens lost shells well within this time. */
const QUIET_MS = 1000;
/** A random extra wait, so that two envs that resume at the same time do not keep colliding. */
const JITTER_MS = 500;
/** How long to wait for the shells of an owner that has just died to kill their commands and exit. */
const GRACE_MS = 3000;
const POLL_MS = 100;

export function inUse({ Name }: ContainerInspectInfo): RemoteExecutionError {
  return sandboxInUse(`container ${show(Name.slice(1))}`, "another client is working in it");
}

/**
 * Waits until the container is paused or no client uses it, and otherwise throws `in_use`. A live owner always has
 * shells running, and a dead owner's shells exit when its connections close, on whichever machine it ran.
 */
export async function waitUntilUnused(
  daemon: Daemon,
  inspectContainer: () => Promise<ContainerInspectInfo>,
  abortSignal: AbortSignal,
): Promise<ContainerInspectInfo> {
  const startedAt = performance.now();
  const quietUntil = (): number => performance.now() + QUIET_MS + Math.random() * JITTER_MS;
  let unusedAt = quietUntil();
  let info = await inspectContainer();
  const seen = new Set(info.ExecIDs);
  const markers = new Set<string>();
  let hasAddedMarker = false;
  for (; !info.State.Paused; info = await inspectContainer()) {
    const ids = (info.ExecIDs ?? []).filter((id) => !markers.has(id));
    const execs = await inspectExecs(daemon, ids, abortSignal);
    // Ignore execs with a terminal, because the daemon keeps them running after their client has gone.
    const hasRunningExec = execs.some(({ Running, ProcessConfig }) => Running && !ProcessConfig?.tty);
    const hasNewExec = ids.some((id) => !seen.has(id));
    for (const id of ids) seen.add(id);
    for (const exec of execs.filter(isMarker)) markers.add(exec.ID);

    if (hasRunningExec || hasNewExec) {
      // A new marker comes from another env that is waiting to resume. It may still back off, so keep waiting.
      const isAnotherResume = !hasRunningExec && execs.some(isMarker);
      if (!isAnotherResume && performance.now() - startedAt > GRACE_MS) throw inUse(info);
      [unusedAt, hasAddedMarker] = [quietUntil(), false];
    } else if (hasAddedMarker) {
      break;
    } else if (performance.now() > unusedAt) {
      // Add a marker, which makes other waiting envs restart their wait. Then check once more for a marker of theirs.
      markers.add(await addMarker(daemon, info.Id, "execenv-handed-over"));
      hasAddedMarker = true;
      continue;
    }
    await sleep(POLL_MS, undefined, { signal: abortSignal });
  }
  return info;
}
