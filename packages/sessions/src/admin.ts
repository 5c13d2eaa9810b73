import { EnvError } from "@execenv/core";
import { failure, Slots, show } from "@execenv/core/adapter";
import {
  archiveKey,
  folderOf,
  incarnationOf,
  liveHolder,
  newRecord,
  readRecord,
  recordKey,
  SESSIONS,
  serialize,
  sessionIdOf,
} from "./record.ts";
import { type LockRequest, SessionLock } from "./session-lock.ts";
import { verified } from "./snapshot/checksum.ts";
import { archiveIsGone, chooseSnapshot, damagedArchive } from "./snapshot/restore.ts";
import type { Signal, Store } from "./store/store.ts";
import type { SessionInfo, Snapshot } from "./types.ts";

const REQUESTS_AT_ONCE = 16;

export async function listSessions(store: Store, abortSignal: Signal): Promise<SessionInfo[]> {
  const ids = (await store.list(SESSIONS, abortSignal)).flatMap((key) => sessionIdOf(key) ?? []).sort();
  const slots = new Slots(REQUESTS_AT_ONCE);
  const found = await Promise.all(ids.map((id) => slots.run(() => describe(store, id, abortSignal))));
  return found.filter((session) => session !== undefined);
}

export async function listSnapshots(store: Store, sessionId: string, abortSignal: Signal): Promise<Snapshot[]> {
  return (await readRecord(store, sessionId, abortSignal))?.record.snapshots ?? [];
}

/** One record that cannot be understood must not hide the others. */
async function describe(store: Store, id: string, abortSignal: Signal): Promise<SessionInfo | undefined> {
  try {
    const found = await readRecord(store, id, abortSignal);
    if (!found) return undefined;
    const { createdAt, latest, snapshots } = found.record;
    return { id, createdAt, busy: liveHolder(found) !== undefined, latest: latest ?? undefined, snapshots };
  } catch (error) {
    if (!(error instanceof EnvError && /^(snapshot|session)\./.test(error.code))) throw error;
    return { id, createdAt: undefined, busy: false, latest: undefined, snapshots: [], error };
  }
}

/** The record is written last, so a fork that is cut short leaves no session which would open fresh. */
export async function forkSession(
  store: Store,
  { from, to, snapshot: wanted }: { from: string; to: string; snapshot: string | undefined },
  abortSignal: Signal,
): Promise<Snapshot> {
  const [source, taken] = await Promise.all([from, to].map((id) => readRecord(store, id, abortSignal)));
  const exists = failure("session.exists", `There is a session ${show(to)} already. Choose another id, or delete it.`);
  if (taken) throw exists;
  const snapshot = source && chooseSnapshot(source.record, wanted);
  if (!snapshot)
    throw failure("snapshot.not_found", `Session ${show(from)} has no snapshot in ${store.name}. Save it first.`);

  const record = { ...newRecord(to), latest: snapshot.id, snapshots: [snapshot] };
  const key = archiveKey(record, snapshot.id);
  const done = new AbortController();
  const signal = AbortSignal.any([done.signal, ...(abortSignal ? [abortSignal] : [])]);
  try {
    const chunks = await store.download(archiveKey(source.record, snapshot.id), signal);
    if (!chunks) throw archiveIsGone(source.record, snapshot, store.name);
    await store.upload(
      key,
      verified(chunks, snapshot, (problem) => damagedArchive(source.record, snapshot, problem)),
      signal,
    );
  } finally {
    done.abort();
  }
  if (await store.swap(recordKey(to), undefined, serialize(record))) return snapshot;
  if ((await readRecord(store, to, undefined))?.record.incarnation === record.incarnation) return snapshot;
  await store.remove(key, undefined).catch(() => {});
  throw exists;
}

/** Deletes a session, even if its record is damaged. Throws `session.busy`. */
export async function deleteSession(
  request: LockRequest,
  removeCache: (incarnation: string) => Promise<void>,
  abortSignal: Signal,
): Promise<void> {
  const hold = await SessionLock.take({ ...request, evenIfDamaged: true }, abortSignal);
  try {
    // First, since only the store knows their names. If the record was damaged, the keys of the archives still do.
    const keys = await request.store.list(folderOf(request.sessionId), abortSignal);
    const incarnations = [
      ...(hold.isNew ? [] : [hold.record.incarnation]),
      ...keys.flatMap((key) => incarnationOf(key) ?? []),
    ];
    for (const incarnation of new Set(incarnations)) await removeCache(incarnation);
    await eraseSession(hold, keys, abortSignal);
  } finally {
    await hold.giveBack();
  }
}

/** The session ends with one write, which gives its id a new incarnation. The rest is clean-up that can be repeated. */
async function eraseSession(hold: SessionLock, listed: readonly string[], abortSignal: Signal): Promise<void> {
  const { store } = hold;
  const { sessionId } = hold.record;
  await hold.update(({ holder }) => ({ ...newRecord(sessionId), holder }));
  const slots = new Slots(REQUESTS_AT_ONCE);
  const others = listed.filter((key) => key !== recordKey(sessionId));
  await Promise.all(others.map((key) => slots.run(() => store.remove(key, abortSignal))));
  await hold.erase();
}
