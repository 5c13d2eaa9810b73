/** A sandbox that an adapter has created, in this process or any other. */
export interface SandboxInfo {
  /** What the back end knows it by. */
  id: string;
  name: string;
  /** `abandoned` only if its owner is known to be gone. The set is open. */
  state: "owned" | "suspended" | "abandoned" | (string & {});
  /** Why it counts as abandoned: `owner_died`, `lease_lapsed`, `stopped`, … */
  reason?: string | undefined;
  /** In ISO 8601. */
  createdAt: string;
  labels: Readonly<Record<string, string>>;
}

/** What an adapter has left on one back end. Its methods reject with an `EnvError`. */
export interface Fleet {
  list(abortSignal: AbortSignal | undefined): Promise<SandboxInfo[]>;
  /** Looks at a listed sandbox again, and removes it if it is still abandoned. Says whether it did. */
  removeAbandoned(sandbox: SandboxInfo, abortSignal: AbortSignal | undefined): Promise<boolean>;
  /** Removes the volume that a `cache` option has named, if there is one. */
  removeCache?(name: string, abortSignal: AbortSignal | undefined): Promise<void>;
  close(): void;
}
