import { randomBytes } from "node:crypto";
import { failure, isRecord, show } from "@execenv/core/adapter";
import { livenessOf } from "@execenv/core/internal";
import { KEY_SEGMENT, type Signal, type Store } from "./store/store.ts";
import type { Snapshot } from "./types.ts";

const VERSION = 1;
export const SESSIONS = "sessions";
const RECORD_KEY = /^sessions\/s-([^/]+)\/latest$/;

/** Whoever may write a session. */
export interface Holder {
  token: string;
  /** Counts from the record's last write. */
  leaseMs: number;
  host: string;
  pid: number;
  process?: string | undefined;
}

/** The object `latest`. The lease and the pointer are one object, so that no write can pass a lease that is lost. */
export interface SessionRecord {
  version: number;
  sessionId: string;
  incarnation: string;
  createdAt: string;
  /** New at each write, so that no tag ever comes back. */
  revision: string;
  /** New whenever the session is taken from a holder who may still be at work. */
  epoch: string;
  holder: Holder | null;
  latest: string | null;
  /** The latest snapshot, if its archive was found missing and none has been saved since. */
  missing: string | null;
  /** The newest first. */
  snapshots: Snapshot[];
}

export interface Found {
  record: SessionRecord;
  tag: string;
  ageMs: number;
}

export function randomName(bytes: number): string {
  return randomBytes(bytes).toString("hex");
}

/** An id may start with a character that a segment must not. */
export function folderOf(sessionId: string): string {
  return `${SESSIONS}/s-${sessionId}`;
}

export function recordKey(sessionId: string): string {
  return `${folderOf(sessionId)}/latest`;
}

export function sessionIdOf(key: string): string | undefined {
  return RECORD_KEY.exec(key)?.[1];
}

export function incarnationOf(key: string): string | undefined {
  return /^sessions\/[^/]+\/([^/]+)\/[^/]+\.tar\.gz$/.exec(key)?.[1];
}

export function archivesOf({ sessionId, incarnation }: SessionRecord): string {
  return `${folderOf(sessionId)}/${incarnation}`;
}

export function archiveKey(record: SessionRecord, snapshotId: string): string {
  return `${archivesOf(record)}/${snapshotId}.tar.gz`;
}

export function newRecord(sessionId: string): SessionRecord {
  return {
    version: VERSION,
    sessionId,
    incarnation: randomName(8),
    createdAt: new Date().toISOString(),
    revision: randomName(8),
    epoch: randomName(4),
    holder: null,
    latest: null,
    missing: null,
    snapshots: [],
  };
}

export function serialize(record: SessionRecord): string {
  return `${JSON.stringify(record, undefined, 2)}\n`;
}

/** The holder, unless its lease has lapsed or its process is known to be dead. */
export function liveHolder({ record: { holder }, ageMs }: Found): Holder | undefined {
  return holder && ageMs <= holder.leaseMs && livenessOf(holder.process) !== "dead" ? holder : undefined;
}

/** `undefined` only for a session that the store does not have. `ifDamaged` stands in for a record that cannot be read. */
export async function readRecord(
  store: Store,
  sessionId: string,
  abortSignal: Signal,
  ifDamaged?: SessionRecord,
): Promise<Found | undefined> {
  const stored = await store.read(recordKey(sessionId), abortSignal);
  if (!stored) return undefined;
  const subject = `The record of session ${show(sessionId)} in ${store.name}`;
  const parsed = parseJson(stored.text);
  if (isRecord(parsed) && typeof parsed.version === "number" && parsed.version > VERSION) {
    const message = `${subject} has version ${parsed.version}, and this execenv reads ${VERSION}. Upgrade it.`;
    throw failure("snapshot.newer_version", message);
  }
  const record = isSessionRecord(parsed) ? parsed : ifDamaged;
  if (!record) {
    const advice = `Put ${recordKey(sessionId)} back from a backup, or give the session up with deleteSession.`;
    throw failure("snapshot.damaged", `${subject} is damaged. ${advice}`, { reason: "record" });
  }
  if (record.sessionId !== sessionId) {
    const advice = "Where a store ignores case, ids must differ in more than that. To copy a session, use forkSession.";
    throw failure("session.mismatch", `${subject} is that of ${show(record.sessionId)}. ${advice}`);
  }
  return { record, tag: stored.tag, ageMs: stored.ageMs };
}

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

const isText = (value: unknown): boolean => typeof value === "string";
const isCount = (value: unknown): boolean => Number.isSafeInteger(value) && Number(value) >= 0;
const isSegment = (value: unknown): boolean => typeof value === "string" && KEY_SEGMENT.test(value);

function isSessionRecord(value: unknown): value is SessionRecord {
  if (!isRecord(value) || value.version !== VERSION || !Array.isArray(value.snapshots)) return false;
  const { sessionId, createdAt, incarnation, epoch, holder, latest, snapshots } = value;
  return (
    [sessionId, createdAt].every(isText) &&
    [incarnation, epoch].every(isSegment) &&
    (holder === null || isHolder(holder)) &&
    snapshots.every(isSnapshot) &&
    (latest === null || snapshots.some(({ id }) => id === latest))
  );
}

function isHolder(value: unknown): boolean {
  return isRecord(value) && [value.token, value.process ?? ""].every(isText) && Number.isFinite(value.leaseMs);
}

function isSnapshot(value: unknown): value is Snapshot {
  if (!isRecord(value)) return false;
  return (
    [value.id, value.sha256].every(isSegment) && isText(value.createdAt) && [value.size, value.entries].every(isCount)
  );
}
