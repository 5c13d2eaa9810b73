import { posix } from "node:path";
import { type ExecutionEnv, type Logger, unwrap } from "@execenv/core";
import { messageOf, show } from "@execenv/core/adapter";
import type { Options } from "../config/options.ts";
import type { Lane } from "../config/read.ts";
import type { LoadedLane } from "../factory.ts";
import type { Signal, Store } from "../store/store.ts";
import { cacheName } from "./cache-name.ts";
import { makeSessionFolder, removeFolder } from "./folders.ts";
import { Hold } from "./hold.ts";
import { moveCwd } from "./move-cwd.ts";
import { chooseSnapshot, type Outcome, restore } from "./restore.ts";
import { save, type Workspace } from "./save.ts";
import { makeLocalScratchpad, makeScratchpad } from "./scratchpad.ts";
import type { Session, Snapshot } from "./types.ts";

/** These hold the engine's own files, so they are never a workspace. */
const SYSTEM_FOLDERS = ["/", "/tmp"];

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

  /** Throws `session.busy`. */
  async claim(abortSignal: AbortSignal): Promise<void> {
    const { store, sessionId, lane, snapshot, logger } = this.#setting;
    if (!store || !lane.snapshots) return;
    this.#hold = await Hold.take({ store, sessionId, leaseMs: lane.snapshots.leaseMs, logger }, abortSignal);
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
    if (this.#ownsWorkspace && !SYSTEM_FOLDERS.includes(posix.resolve(sandbox.cwd))) {
      unwrap(await sandbox.createDir(sandbox.cwd, { abortSignal }));
    } else {
      env = moveCwd(sandbox, await makeSessionFolder(sandbox, hold, abortSignal));
      this.#folders.push({ path: env.cwd, isShared: false });
    }
    const { keep, maxBytes } = lane.snapshots;
    const exclude = [...lane.snapshots.exclude, ...globsFor(lane.cache?.path, env.cwd)];
    this.#workspace = { env, hold, keep, maxBytes, exclude, logger };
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

/** The glob of a cache that is mounted in the workspace. */
function globsFor(cache: string | undefined, workspace: string): string[] {
  const below = cache === undefined ? ".." : posix.relative(workspace, cache);
  return /^\.\.(\/|$)/.test(below) ? [] : [`/${below.replace(/[*?[\]{}\\]/g, "\\$&") || "*"}`];
}
