import { posix } from "node:path";
import { type ExecutionEnv, type Logger, unwrap } from "@execenv/core";
import { messageOf, show, untilAborted } from "@execenv/core/adapter";
import type { Options } from "../config/options.ts";
import type { Lane } from "../config/read.ts";
import type { LoadedLane } from "../factory.ts";
import type { Signal, Store } from "../store/store.ts";
import { cacheName } from "./cache-name.ts";
import { makeSessionFolder, removeFolder } from "./folders.ts";
import { Hold, requireFree } from "./hold.ts";
import { moveCwd } from "./move-cwd.ts";
import { readRecord } from "./record.ts";
import { chooseSnapshot, type Outcome, restore } from "./restore.ts";
import { save, type Workspace } from "./save.ts";
import { makeLocalScratchpad, makeScratchpad } from "./scratchpad.ts";
import type { Session, Snapshot } from "./types.ts";

interface Setting {
  sessionId: string;
  lane: Lane;
  loaded: LoadedLane;
  /** The lane's, with those of the open. */
  options: Options;
  store: Store | undefined;
  /** The id of the snapshot to restore, if not the latest. */
  snapshot: string | undefined;
  logger: Required<Logger>;
}

/** One open of a session, from the claim on it to the clean-up. */
export class Turn {
  readonly #setting: Setting;
  /** What the turn has made on a machine that outlives the env. */
  readonly #folders: { path: string; isShared: boolean }[] = [];
  #hold: Hold | undefined;
  #workspace: Workspace | undefined;

  constructor(setting: Setting) {
    this.#setting = setting;
  }

  get isStored(): boolean {
    return this.#setting.store !== undefined;
  }

  /** Throws `session.busy`, and takes nothing. */
  async requireFree(abortSignal: AbortSignal): Promise<void> {
    const { store, sessionId } = this.#setting;
    if (store) requireFree(await readRecord(store, sessionId, abortSignal));
  }

  /** Throws `session.busy`. */
  async claim(abortSignal: AbortSignal): Promise<void> {
    const { store, sessionId, lane, snapshot, logger } = this.#setting;
    if (!store || !lane.snapshots) return;
    const taking = Hold.take({ store, sessionId, leaseMs: lane.snapshots.leaseMs, logger }, abortSignal);
    this.#hold = await untilAborted(taking, abortSignal).catch((thrown: unknown) => {
      // A write that is under way may still succeed.
      taking.then((hold) => hold.giveBack()).catch(() => {});
      throw thrown;
    });
    chooseSnapshot(this.#hold.record, snapshot);
  }

  /** What the sandbox must be created with. With any of these, a warm one will not do. */
  get creationOptions(): Options {
    const { sessionId, lane, loaded, options } = this.#setting;
    const cache = lane.cache && { ...lane.cache, name: cacheName(sessionId, this.#hold?.record.incarnation) };
    return { ...(cache && { cache }), ...loaded.adapter.sessionOptions?.(sessionId, options) };
  }

  /** Gives the env as the session sees it. */
  async enter(sandbox: ExecutionEnv, abortSignal: AbortSignal): Promise<{ env: ExecutionEnv; session: Session }> {
    const { sessionId, lane } = this.#setting;
    const preparing = this.#makeScratchpad(sandbox, abortSignal);
    const restoring = this.#restore(sandbox, abortSignal);
    await Promise.allSettled([preparing, restoring]);
    const session = { id: sessionId, ...(await restoring), scratchpad: await preparing, cache: lane.cache?.path };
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
    if (!hasOpened && this.#hold?.isNew && !this.#setting.lane.cache) await this.#hold.erase().catch(() => {});
    await this.#hold?.giveBack();
  }

  get #ownsWorkspace(): boolean {
    const { loaded, options } = this.#setting;
    return options.resume === undefined && loaded.adapter.ownsWorkspace?.(options as never) === true;
  }

  async #restore(sandbox: ExecutionEnv, abortSignal: AbortSignal): Promise<Outcome> {
    const { lane, snapshot, logger } = this.#setting;
    const hold = this.#hold;
    if (!hold || !lane.snapshots) return { workspace: "fresh", reason: "no_store" };
    let env = sandbox;
    if (this.#ownsWorkspace && !isReserved(sandbox, lane.cache?.path)) {
      unwrap(await sandbox.createDir(sandbox.cwd, { abortSignal }));
    } else {
      env = moveCwd(sandbox, await makeSessionFolder(sandbox, hold, abortSignal));
      if (!this.#ownsWorkspace || lane.cache) this.#folders.push({ path: env.cwd, isShared: false });
    }
    const { keep, maxBytes, exclude } = lane.snapshots;
    const root = unwrap(await env.canonicalPath(env.cwd, abortSignal));
    const filter = { exclude, leaveAlone: lane.cache && pathBelow(root, lane.cache.path) };
    this.#workspace = { env, root, hold, keep, maxBytes, filter, logger };
    return restore(this.#workspace, snapshot, abortSignal);
  }

  async #makeScratchpad(sandbox: ExecutionEnv, abortSignal: AbortSignal): Promise<string | undefined> {
    const { sessionId, lane, loaded } = this.#setting;
    const kind = lane.scratchpad ? (loaded.adapter.scratchpad ?? "local") : "none";
    if (kind === "none") return undefined;
    if (kind === "local") return makeLocalScratchpad(sandbox, sessionId, abortSignal);
    const { path, isNew } = await makeScratchpad(sandbox, sessionId, abortSignal);
    // Without a store, another open of the session may be using it.
    if (!this.#hold || this.#ownsWorkspace) return path;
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
