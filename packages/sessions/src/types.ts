import type { EnvError } from "@execenv/core";

/** One saved state of a session's workspace. */
export interface Snapshot {
  id: string;
  /** In ISO 8601, by the clock of the machine that saved it. */
  createdAt: string;
  /** Of the `.tar.gz`, as is `size`. */
  sha256: string;
  size: number;
  /** How many files, links and folders it holds. */
  entries: number;
}

/** What an open has found of its session. */
export interface Session {
  readonly id: string;
  readonly workspace: "fresh" | "restored";
  /**
   * Why it is fresh: `new_session` if nothing was ever saved, `archive_missing` if the latest archive has vanished from
   * the store, and `no_store` on a lane without `snapshots`. The set is open.
   */
  readonly reason?: "new_session" | "archive_missing" | "no_store" | (string & {});
  /** What was restored. */
  readonly snapshot?: Snapshot;
  /** A private folder on the target that is never saved. There is none on adb. */
  readonly scratchpad: string | undefined;
  /** Where the session's cache volume is mounted, on a lane that has `cache`. */
  readonly cache: string | undefined;
}

/** A session in a store. */
export interface SessionInfo {
  id: string;
  /** Why its record cannot be read. The other fields then say nothing. */
  error?: EnvError;
  createdAt: string | undefined;
  /** Whether somebody has it open. */
  busy: boolean;
  /** The id of the snapshot that the next open restores. */
  latest: string | undefined;
  /** The newest first. */
  snapshots: Snapshot[];
}
