import type { ExecInspectInfo } from "dockerode";
import type { Daemon } from "../daemon/daemon.ts";
import { hasStatus, requestFailure } from "../errors.ts";

/** Inspects these execs, and leaves out any that the daemon has discarded. */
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
      throw requestFailure("inspect an exec", thrown);
    }
  }
  return (await Promise.all(ids.map(inspectOne))).flat();
}
