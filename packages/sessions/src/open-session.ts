import { posix } from "node:path";
import { type ExecutionEnv, type Logger, unwrap } from "@execenv/core";
import { messageOf, show, untilAborted } from "@execenv/core/adapter";
import { moveCwd } from "./folders/move-cwd.ts";
import { makeLocalScratchpad, makeScratchpad } from "./folders/scratchpad.ts";
import { makeSessionFolder, removeFolder } from "./folders/session-folder.ts";
import { readRecord } from "./record.ts";
import { requireFree, SessionLock } from "./session-lock.ts";
import { chooseSnapshot, type Outcome, restore } from "./snapshot/restore.ts";
import { save, type Workspace } from "./snapshot/save.ts";
import type { Signal, Store } from "./store/store.ts";
import type { Session, Snapshot } from "./types.ts";

/** Where a session is saved, and what a snapshot holds. */
export interface Storage {
  store: Store;
  leaseMs: number;
  /** How many snapshots to keep. */
  keep: number;
  maxBytes: number | undefined;
  exclude: readonly string[];
}

export interface SessionSettings {
  sessionId: string;
  /** Without it, the session has a scratchpad, but no lock and no snapshots. */
  storage: Storage | undefined;
  /** The id of the snapshot to restore, if not the latest. */
  snapshot?: string | undefined;
  /** Where the session's cache volume is mounted. */
  cachePath?: string | undefined;
  logger: Required<Logger>;
}

/** Where a session's folders go in an env. */
export interface Placement {
  /** Whether the env's `cwd` was created for this env alone. If not, the session gets a subfolder. */
  ownsWorkspace: boolean;
  /** `local` is among the env's temporary files, and `tmp` is `/tmp/scratchpad/ID`. */
  scratchpad: "local" | "tmp" | "none";
}

/** One open of a session, from the claim on it to the clean-up. */
export class OpenSession {
  readonly #setting: SessionSettings;
  /** What the turn has made on a machine that outlives the env. */
  readonly #folders: { path: string; isShared: boolean }[] = [];
  #hold: SessionLock | undefined;
  #workspace: Workspace | undefined;

  constructor(setting: SessionSettings) {
    this.#setting = setting;
  }

  get isStored(): boolean {
    return this.#setting.storage !== undefined;
  }

  /** Throws `session.busy`, and takes nothing. */
  async requireFree(abortSignal: AbortSignal): Promise<void> {
    const { storage, sessionId } = this.#setting;
    if (storage) requireFree(await readRecord(storage.store, sessionId, abortSignal));
  }

  /** Throws `session.busy`. */
  async claim(abortSignal: AbortSignal): Promise<void> {
    const { storage, sessionId, snapshot, logger } = this.#setting;
    if (!storage) return;
    const taking = SessionLock.take({ store: storage.store, sessionId, leaseMs: storage.leaseMs, logger }, abortSignal);
    this.#hold = await untilAborted(taking, abortSignal).catch((thrown: unknown) => {
      // A write that is under way may still succeed.
      taking.then((hold) => hold.giveBack()).catch(() => {});
      throw thrown;
    });
    chooseSnapshot(this.#hold.record, snapshot);
  }

  /** Tells this session from a deleted one that had the same id. Known once the session is locked. */
  get incarnation(): string | undefined {
    return this.#hold?.record.incarnation;
  }

  /** Gives the env as the session sees it. */
  async enter(
    sandbox: ExecutionEnv,
    placement: Placement,
    abortSignal: AbortSignal,
  ): Promise<{ env: ExecutionEnv; session: Session }> {
    const { sessionId, cachePath } = this.#setting;
    const preparing = this.#makeScratchpad(sandbox, placement, abortSignal);
    const restoring = this.#restore(sandbox, placement, abortSignal);
    await Promise.allSettled([preparing, restoring]);
    const session = { id: sessionId, ...(await restoring), scratchpad: await preparing, cache: cachePath };
    return { env: this.#workspace?.env ?? sandbox, session: Object.freeze(session) };
  }

  /** The last save ends background commands first, so that it finds their files at rest. */
  async save({ isLast }: { isLast: boolean }, abortSignal: Signal): Promise<Snapshot> {
    const workspace = this.#workspace as Workspace;
    // Some servers would create a missing bucket at the upload.
    await workspace.hold.confirm(abortSignal);
    if (isLast) await workspace.env.disposeBackgroundShells();
    return { ...(await save(workspace, abortSignal)) };
  }

  /** Removes what would outlive the env. Never rejects. */
  async leave(sandbox: ExecutionEnv, abortSignal: AbortSignal): Promise<void> {
    if (this.#folders.length > 0) await sandbox.disposeBackgroundShells();
    for (const { path, isShared } of this.#folders) {
      try {
        // A successor may have the same scratchpad by now.
        if (isShared) await this.#hold?.confirm(abortSignal);
        await removeFolder(sandbox, path, abortSignal);
      } catch (thrown) {
        if (!this.#hold?.loss) this.#setting.logger.warn(`Could not remove ${show(path)}: ${messageOf(thrown)}`);
      }
    }
  }

  /** Lets the next open in. A session that has never opened is forgotten, unless it may have a cache. Never rejects. */
  async end({ hasOpened }: { hasOpened: boolean }): Promise<void> {
    if (!hasOpened && this.#hold?.isNew && !this.#setting.cachePath) await this.#hold.erase().catch(() => {});
    await this.#hold?.giveBack();
  }

  async #restore(sandbox: ExecutionEnv, { ownsWorkspace }: Placement, abortSignal: AbortSignal): Promise<Outcome> {
    const { storage, cachePath, snapshot, logger } = this.#setting;
    const hold = this.#hold;
    if (!hold || !storage) return { workspace: "fresh", reason: "no_store" };
    let env = sandbox;
    if (ownsWorkspace && !isReserved(sandbox, cachePath)) {
      unwrap(await sandbox.createDir(sandbox.cwd, { abortSignal }));
    } else {
      env = moveCwd(sandbox, await makeSessionFolder(sandbox, hold, abortSignal));
      if (!ownsWorkspace || cachePath) this.#folders.push({ path: env.cwd, isShared: false });
    }
    const { keep, maxBytes, exclude } = storage;
    const root = unwrap(await env.canonicalPath(env.cwd, abortSignal));
    const filter = { exclude, leaveAlone: cachePath && pathBelow(root, cachePath) };
    this.#workspace = { env, root, hold, keep, maxBytes, filter, logger };
    return restore(this.#workspace, snapshot, abortSignal);
  }

  async #makeScratchpad(
    sandbox: ExecutionEnv,
    { ownsWorkspace, scratchpad: kind }: Placement,
    abortSignal: AbortSignal,
  ): Promise<string | undefined> {
    const { sessionId } = this.#setting;
    if (kind === "none") return undefined;
    if (kind === "local") return makeLocalScratchpad(sandbox, sessionId, abortSignal);
    const { path, isNew } = await makeScratchpad(sandbox, sessionId, abortSignal);
    // Without a store, another open of the session may be using it.
    if (!this.#hold || ownsWorkspace) return path;
    this.#folders.push({ path, isShared: true });
    if (isNew) return path;
    await removeFolder(sandbox, path, abortSignal);
    return (await makeScratchpad(sandbox, sessionId, abortSignal)).path;
  }
}

/** The engine's files are in `/tmp`, and a home has settings and credentials. Neither is for a snapshot to save or replace. */
function isReserved({ cwd, homeDir = "/tmp" }: ExecutionEnv, cache: string | undefined): boolean {
  const isInCache = cache !== undefined && pathBelow(cache, cwd) !== undefined;
  return isInCache || ["/tmp", homeDir].some((folder) => pathBelow(cwd, folder) !== undefined);
}

/** "" for the folder itself. */
function pathBelow(folder: string, path: string): string | undefined {
  const relative = posix.relative(folder, path);
  return /^\.\.(\/|$)/.test(relative) ? undefined : relative;
}
