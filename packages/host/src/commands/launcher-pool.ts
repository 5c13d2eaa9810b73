import { onAbort, settledWithin } from "@execenv/core/adapter";
import { readProcessFile } from "../procfs.ts";
import { startDirectLauncher } from "./direct-launcher.ts";
import { Keeper } from "./keeper.ts";
import type { Launcher } from "./launcher.ts";
import type { LauncherKind } from "./plan.ts";

/** Enough for the next burst of parallel commands. Once the env has been quiet, only a few stay. */
const MAX_IDLE_KEEPERS = 32;
const QUIET_IDLE_KEEPERS = 2;
const QUIET_MS = 5000;
const CLOSE_LIMIT_MS = 500;

/** Gives out launchers, and keeps a few ready. */
export class LauncherPool {
  readonly #setsid: string | undefined;
  #keepersWork: boolean = false;
  #closed: boolean = false;
  readonly #keepers: Set<Keeper> = new Set();
  readonly #idle: { keeper: Keeper; key: string }[] = [];
  #state: string = "";
  readonly #quiet: NodeJS.Timeout = setTimeout(() => this.#trim(QUIET_IDLE_KEEPERS), QUIET_MS).unref();

  /** Without `setsid`, every launcher is a direct one. */
  constructor(setsid: string | undefined) {
    this.#setsid = setsid;
  }

  /** Launchers to try in turn, since one that was kept ready may have been killed meanwhile. The last is a new one. */
  async *candidates(kind: LauncherKind, abortSignal: AbortSignal): AsyncGenerator<Launcher> {
    if (this.#setsid !== undefined) {
      const state = inheritedState();
      if (state !== this.#state) this.#trim(0);
      this.#state = state;
      const key = JSON.stringify([kind, state]);
      for (let isNew = false; !isNew; ) {
        abortSignal.throwIfAborted();
        const idle = this.#takeIdle(key);
        isNew = idle === undefined;
        const keeper = idle ?? (await this.#startKeeper(kind, this.#setsid));
        const stopListening = onAbort(abortSignal, () => keeper.close());
        const launcher = await keeper.takeLauncher(() => this.#keep(keeper, key)).finally(stopListening);
        if (launcher) yield launcher;
        else keeper.close();
      }
      abortSignal.throwIfAborted();
      if (this.#keepersWork) return;
    }
    yield await startDirectLauncher(kind);
  }

  async close(): Promise<void> {
    this.#closed = true;
    clearTimeout(this.#quiet);
    const keepers = [...this.#keepers];
    for (const keeper of keepers) keeper.close();
    const ended = Promise.all(keepers.map((keeper) => keeper.ended));
    if (!(await settledWithin(ended, CLOSE_LIMIT_MS))) for (const keeper of keepers) keeper.kill();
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

  #keep(keeper: Keeper, key: string): void {
    this.#keepersWork = true;
    if (this.#closed) return keeper.close();
    keeper.prepare();
    this.#idle.push({ keeper, key });
    this.#trim(MAX_IDLE_KEEPERS);
    this.#quiet.refresh();
  }

  #trim(count: number): void {
    while (this.#idle.length > count) this.#idle.shift()?.keeper.close();
  }
}

/** What a child inherits and Node can change. A keeper from before `process.setuid` must never serve after it. */
function inheritedState(): string {
  return String(readProcessFile("self", "status").match(/^(?:Umask|Uid|Gid|Groups):.*/gm));
}
