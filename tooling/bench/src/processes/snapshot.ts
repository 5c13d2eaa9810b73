import { unwrap } from "@execenv/core";
import { createLanes, type LaneConfig } from "@execenv/lanes";
import { answer } from "../child.ts";
import { residentMib } from "../resident.ts";

export interface SnapshotRequest {
  lane: LaneConfig;
  /** Shell commands: `fill` creates the workspace's files, and `sum` prints their checksum. */
  fill: string;
  sum: string;
}

/** Times in ms, and the resident memory in MiB before the save and at its peak. */
export type SnapshotCost = Record<"save" | "restore" | "peerSave" | "peerRestore" | "before" | "peak", number>;

/** The peer's save: a snapshot's compression level, but into a file on the target, with no transport or store. */
const PEER_SAVE = 'tar -cf - . | gzip -1 >"$PEER/a.tar.gz"';
const PEER_RESTORE = 'mkdir "$PEER/out" && gzip -d <"$PEER/a.tar.gz" | tar -xf - -C "$PEER/out"';

async function timed<T>(work: () => Promise<T>): Promise<[number, T]> {
  const start = performance.now();
  const result = await work();
  return [performance.now() - start, result];
}

answer(async ({ lane, fill, sum }: SnapshotRequest): Promise<SnapshotCost> => {
  await using lanes = unwrap(createLanes({ version: 1, lanes: { lane } }));
  const open = async () => unwrap(await lanes.open("lane", { sessionId: "bench" }));
  let env = await open();
  async function run(command: string): Promise<string> {
    const { exitCode, stdout, stderr } = unwrap(
      await env.exec(command, { env: { PEER: env.session?.scratchpad ?? "" } }),
    );
    if (exitCode !== 0) throw new Error(stderr);
    return stdout;
  }
  const expected = await run(`${fill}; ${sum}`);
  const [peerSave] = await timed(() => run(PEER_SAVE));
  const [peerRestore] = await timed(() => run(PEER_RESTORE));
  await run('rm -r "$PEER"/*');

  const before = residentMib("VmRSS");
  const [save] = await timed(async () => unwrap(await lanes.save(env)));
  await env.destroy();
  const [restore, restored] = await timed(open);
  const peak = residentMib("VmHWM");
  env = restored;
  if ((await run(sum)) !== expected) throw new Error("The restored workspace differs.");
  await env.destroy();
  unwrap(await lanes.deleteSession("bench"));
  return { save, restore, peerSave, peerRestore, before, peak };
});
