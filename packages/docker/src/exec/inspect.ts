import type { ExecInspectInfo } from "dockerode";
import type { Daemon } from "../daemon/daemon.ts";
import { explain, hasStatus } from "../errors.ts";

/** The state of each of these execs that the daemon still knows. */
export async function inspectExecs(
  daemon: Daemon,
  ids: readonly string[],
  abortSignal: AbortSignal | undefined,
): Promise<ExecInspectInfo[]> {
  async function inspectOne(id: string): Promise<ExecInspectInfo[]> {
    try {
      return [await daemon.api(abortSignal).getExec(id).inspect()];
    } catch (thrown) {
      if (hasStatus(thrown, 404)) return [];
      throw explain("inspect an exec", thrown);
    }
  }
  return (await Promise.all(ids.map(inspectOne))).flat();
}
