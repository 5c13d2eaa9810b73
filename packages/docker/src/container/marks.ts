// A container's labels cannot change, so they cannot say that it has a new owner. An exec that is never started can:
// the daemon keeps it while the container runs, and no command in the container can remove it.
import type { ContainerInspectInfo, ExecInspectInfo } from "dockerode";
import type { Daemon } from "../daemon/daemon.ts";
import { explain } from "../errors.ts";
import { inspectExecs } from "../exec/inspect.ts";
import { REQUEST_LIMIT_MS } from "./container.ts";
import type { RESUMED_MARK } from "./takeover.ts";

type Mark = "execenv-created" | "execenv-handed-over" | typeof RESUMED_MARK;

/** Gives the id of the exec. */
export async function leaveMark(daemon: Daemon, id: string, mark: Mark): Promise<string> {
  const container = daemon.api(AbortSignal.timeout(REQUEST_LIMIT_MS)).getContainer(id);
  const exec = await container.exec({ Cmd: [mark] }).catch((thrown: unknown) => {
    throw explain("mark the container's owner", thrown);
  });
  return exec.id;
}

export function isMark({ ProcessConfig }: ExecInspectInfo): boolean {
  return String(ProcessConfig?.entrypoint).startsWith("execenv-");
}

/** A daemon that has restarted has forgotten both marks, and then nothing is certain. */
export async function isStillCreators(
  daemon: Daemon,
  { ExecIDs }: ContainerInspectInfo,
  abortSignal: AbortSignal | undefined,
): Promise<boolean> {
  const execs = await inspectExecs(daemon, ExecIDs ?? [], abortSignal);
  const has = (mark: Mark): boolean => execs.some(({ ProcessConfig }) => ProcessConfig?.entrypoint === mark);
  return has("execenv-created") && !has("execenv-handed-over");
}
