import { onAbort, settledWithin } from "@execenv/core/adapter";
import { readProcessFile } from "../procfs.ts";
import { startDirectLauncher } from "./direct-launcher.ts";
import { Keeper } from "./keeper.ts";
import type { Launcher } from "./launcher.ts";
import type { LauncherKind } from "./plan.ts";

/** Idle keepers are kept for the next burst of parallel commands. After `QUIET_MS` without one, only two stay. */
const MAX_IDLE_KEEPERS = 32;
const QUIET_IDLE_KEEPERS = 2;
const QUIET_MS = 5000;
const CLOSE_TIMEOUT_MS = 500;

/** Provides launchers, and keeps some idle keepers so that the next command starts quickly. */
export class LauncherPool {
  readonly #setsid: string | undefined;
  #hasKeeperSucceeded: boolean = false;
  #closed: boolean = false;
  readonly #keepers: Set<Keeper> = new Set();
  readonly #idle: { keeper: Keeper; key: string }[] = [];
  #credentials: string = "";
  readonly #quietTimer: NodeJS.Timeout = setTimeout(() => this.#trimIdleTo(QUIET_IDLE_KEEPERS), QUIET_MS).unref();

  /** `setsid` is that program's path. Without it there are no keepers, and launchers are direct children of Node. */
  constructor(setsid: string | undefined) {
    this.#setsid = setsid;
  }

  /** Yields launchers to try in order, since an idle launcher may have been killed. The last is newly started. */
  async *candidates(kind: LauncherKind, abortSignal: AbortSignal): AsyncGenerator<Launcher> {
    if (this.#setsid !== undefined) {
      const credentials = readCredentials();
      if (credentials !== this.#credentials) this.#trimIdleTo(0);
      this.#credentials = credentials;
      const key = JSON.stringify([kind, credentials]);
      for (let isNew = false; !isNew; ) {
        abortSignal.throwIfAborted();
        const idle = this.#takeIdle(key);
        isNew = idle === undefined;
        const keeper = idle ?? (await this.#startKeeper(kind, this.#setsid));
        const stopListening = onAbort(abortSignal, () => keeper.close());
        const launcher = await keeper.takeLauncher(() => this.#returnToPool(keeper, key)).finally(stopListening);
        if (launcher) yield launcher;
        else keeper.close();
      }
      abortSignal.throwIfAborted();
      if (this.#hasKeeperSucceeded) return;
    }
    yield await startDirectLauncher(kind);
  }

  async close(): Promise<void> {
    this.#closed = true;
    clearTimeout(this.#quietTimer);
    const keepers = [...this.#keepers];
    for (const keeper of keepers) keeper.close();
    const ended = Promise.all(keepers.map((keeper) => keeper.ended));
    if (!(await settledWithin(ended, CLOSE_TIMEOUT_MS))) for (const keeper of keepers) keeper.kill();
  }

  #takeIdle(key: string): Keeper | undefined {
    const index = this.#idle.findIndex((entry) => entry.key === key);
    return index === -1 ? undefined : this.#idle.splice(index, 1)[0]?.keeper;
  }

  async #startKeeper(kind: LauncherKind, setsid: string): Promise<Keeper> {
    const keeper = await Keeper.start(kind, setsid);
    this.#keepers.add(keeper);
    void keeper.ended.then(() => this.#keepers.delete(keeper));
    return keeper;
  }

  #returnToPool(keeper: Keeper, key: string): void {
    this.#hasKeeperSucceeded = true;
    if (this.#closed) return keeper.close();
    keeper.prepare();
    this.#idle.push({ keeper, key });
    this.#trimIdleTo(MAX_IDLE_KEEPERS);
    this.#quietTimer.refresh();
  }

  #trimIdleTo(count: number): void {
    while (this.#idle.length > count) this.#idle.shift()?.keeper.close();
  }
}

/** This process's umask, user and groups. Keepers inherit these, so they must be replaced when any of them changes. */
function readCredentials(): string {
  return String(readProcessFile("self", "status").match(/^(?:Umask|Uid|Gid|Groups):.*/gm));
}
