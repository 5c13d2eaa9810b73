import type { ExecInspectInfo } from "dockerode";
import type { Daemon } from "../daemon/daemon.ts";

/** Inspects these execs, and leaves out any that the daemon has discarded. */
export async function inspectExecs(
  daemon: Daemon,
  ids: readonly string[],
  abortSignal: AbortSignal | undefined,
): Promise<ExecInspectInfo[]> {
  const requests = ids.map((id) => daemon.find("inspect an exec", abortSignal, (api) => api.getExec(id).inspect()));
  return (await Promise.all(requests)).filter((exec) => exec !== undefined);
}
