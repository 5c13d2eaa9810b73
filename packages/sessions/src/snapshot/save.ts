import { type ExecutionEnv, type Logger, unwrap } from "@execenv/core";
import { failure, messageOf, show } from "@execenv/core/adapter";
import { type PackResult, packTree, type SnapshotFilter } from "@execenv/workspace/internal";
import { archiveKey, archivesOf, randomName, readRecord } from "../record.ts";
import type { SessionLock } from "../session-lock.ts";
import type { Signal } from "../store/store.ts";
import type { Snapshot } from "../types.ts";
import { summed } from "./checksum.ts";
import { gzip } from "./gzip.ts";

const MAX_NAMED = 3;

/** A session's files in one env. */
export interface Workspace {
  env: ExecutionEnv;
  hold: SessionLock;
  /** Where `env.cwd` led at the open. */
  root: string;
  filter: SnapshotFilter;
  keep: number;
  maxBytes: number | undefined;
  logger: Required<Logger>;
}

/** The archive goes under a new key, and only then does the pointer move. So no crash can harm an earlier snapshot. */
export async function save(workspace: Workspace, abortSignal: Signal): Promise<Snapshot> {
  const { hold, keep, logger } = workspace;
  const { store } = hold;
  const snapshot = await uploadArchive(workspace, abortSignal);
  // All that is listed before a write which succeeds is from this holder or an earlier one, and never a successor's.
  const listed = await store.list(archivesOf(hold.record), undefined).catch(() => []);
  try {
    await hold.update(({ snapshots }) => ({
      latest: snapshot.id,
      missing: null,
      snapshots: [snapshot, ...snapshots.filter(({ id }) => id !== snapshot.id)].slice(0, keep),
    }));
  } catch (thrown) {
    if (!hold.loss) throw thrown;
    const now = await readRecord(store, hold.record.sessionId, undefined);
    // Only the answer was lost, and the successor has started from this snapshot.
    if (now?.record.snapshots.some(({ id }) => id === snapshot.id)) return snapshot;
    await store.remove(archiveKey(hold.record, snapshot.id), undefined).catch(() => {});
    throw thrown;
  }
  const kept = new Set(hold.record.snapshots.map(({ id }) => archiveKey(hold.record, id)));
  const removals = listed.filter((key) => !kept.has(key)).map((key) => store.remove(key, undefined));
  await Promise.all(removals).catch((thrown: unknown) => {
    logger.warn(`An old snapshot stays until the next save: ${messageOf(thrown)}`);
  });
  return snapshot;
}

async function uploadArchive(workspace: Workspace, abortSignal: Signal): Promise<Snapshot> {
  const { env, root, hold, filter, maxBytes, logger } = workspace;
  if (unwrap(await env.canonicalPath(env.cwd, abortSignal)) !== root) {
    throw failure("path_changed", `A link has taken the place of the workspace, ${show(root)}. Put the folder back.`);
  }
  const createdAt = new Date().toISOString();
  const id = `${createdAt.replace(/[-:]|\.\d+/g, "")}-${randomName(4)}`;
  const key = archiveKey(hold.record, id);
  let sum = { sha256: "", size: 0 };
  const upload = (archive: AsyncIterable<Uint8Array>): Promise<void> =>
    hold.store.upload(
      key,
      summed(gzip(archive), (passed) => (sum = passed)),
      abortSignal,
    );
  const packed = unwrap(await packTree(env, root, upload, { ...filter, maxBytes, abortSignal }));
  if (!packed.complete) {
    await hold.store.remove(key, undefined).catch(() => {});
    throw failure("snapshot.incomplete", whatIsMissing(packed), { reason: packed.ranOut ?? "unreadable" });
  }
  if (packed.changed.length > 0) {
    logger.warn(
      `Snapshot ${id} has these files as they were while being written to: ${named(packed.changed.map(show))}.`,
    );
  }
  return { id, createdAt, ...sum, entries: packed.entries };
}

function whatIsMissing({ ranOut, unreadable }: PackResult): string {
  const advice = 'remove them, or list them in "snapshots.exclude".';
  if (ranOut === "bytes")
    return `The workspace's files are over "snapshots.maxBytes". Find the large ones, and ${advice}`;
  if (ranOut) return `The workspace has over a million entries. Find the large folders, and ${advice}`;
  const paths = named(unreadable.map(({ relativePath, code }) => `${show(relativePath)} (${code})`));
  return `These cannot be read: ${paths}. Make them readable, ${advice}`;
}

function named(items: readonly string[]): string {
  const more = items.length - MAX_NAMED;
  return items.slice(0, MAX_NAMED).join(", ") + (more > 0 ? `, and ${more} more` : "");
}
