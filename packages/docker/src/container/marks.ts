// A container's labels cannot change, so they cannot say that it has a new owner. An exec that is never started can:
// the daemon keeps it while the container runs, and no command in the container can remove it.
import type { ContainerInspectInfo } from "dockerode";
import type { Daemon } from "../daemon/daemon.ts";
import { explain, hasStatus } from "../errors.ts";
import { REQUEST_LIMIT_MS } from "./container.ts";

type Mark = "execenv-created" | "execenv-handed-over";

export async function leaveMark(daemon: Daemon, id: string, mark: Mark): Promise<void> {
  const container = daemon.api(AbortSignal.timeout(REQUEST_LIMIT_MS)).getContainer(id);
  await container.exec({ Cmd: [mark] }).catch((thrown: unknown) => {
    throw explain("mark the container's owner", thrown);
  });
}

/** A daemon that has restarted has forgotten both marks, and then nothing is certain. */
export async function isStillCreators(
  daemon: Daemon,
  { ExecIDs }: ContainerInspectInfo,
  abortSignal: AbortSignal | undefined,
): Promise<boolean> {
  const programs = await Promise.all((ExecIDs ?? []).map((id) => programOf(daemon, id, abortSignal)));
  const has = (mark: Mark): boolean => programs.includes(mark);
  return has("execenv-created") && !has("execenv-handed-over");
}

async function programOf(daemon: Daemon, id: string, abortSignal: AbortSignal | undefined): Promise<unknown> {
  try {
    return (await daemon.api(abortSignal).getExec(id).inspect()).ProcessConfig?.entrypoint;
  } catch (thrown) {
    if (hasStatus(thrown, 404)) return undefined;
    throw explain("inspect an exec", thrown);
  }
}
