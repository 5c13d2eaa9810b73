import type { Duplex } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import type { Daemon } from "../daemon/daemon.ts";
import { hasStatus } from "../errors.ts";

/** The daemon answers a start before it acts on it. One that it has not begun by then, it has dropped. */
const BEGIN_MS = 2000;
const POLL_MS = 10;

/**
 * Keeps the starts of a container's execs apart from its pause. A pause in the middle of a start freezes the runtime's
 * helper while the container's shim waits for it, and then the daemon can neither unpause nor remove the container.
 */
export class ExecStarts {
  readonly #daemon: Daemon;
  /** By id, those that have shown no sign of life, each with the time at which its request ended. */
  readonly #unconfirmed: Map<string, Promise<number>> = new Map();
  #pause: Promise<unknown> | undefined;

  constructor(daemon: Daemon) {
    this.#daemon = daemon;
  }

  /** `use` must listen to the connection's data before it returns. */
  async start<T>(id: string, request: () => Promise<Duplex>, use: (connection: Duplex) => T): Promise<T> {
    while (this.#pause) await this.#pause;
    const requested = request();
    const now = (): number => performance.now();
    this.#unconfirmed.set(id, requested.then(now, now));
    const confirm = (): boolean => this.#unconfirmed.delete(id);
    return use((await requested).once("data", confirm).once("end", confirm));
  }

  /** Runs `pause` once no start is under way, and holds new ones back until it has ended. */
  between(pause: () => Promise<void>, limit: AbortSignal): Promise<void> {
    const starts = [...this.#unconfirmed].map(async ([id, asked]) => this.#awaitStart(id, await asked, limit));
    const pausing = Promise.all(starts).then(pause);
    this.#pause = pausing.catch(() => {}).finally(() => (this.#pause = undefined));
    return pausing;
  }

  async #awaitStart(id: string, askedAt: number, limit: AbortSignal): Promise<void> {
    while (this.#unconfirmed.has(id)) {
      const state = await this.#daemon
        .api(limit)
        .getExec(id)
        .inspect()
        .catch((thrown: unknown) => (hasStatus(thrown, 404) ? undefined : Promise.reject(thrown)));
      const mayBegin = state?.ExitCode === null && performance.now() - askedAt < BEGIN_MS;
      if (state?.Pid === 0 && (state.Running || mayBegin)) await sleep(POLL_MS);
      else this.#unconfirmed.delete(id);
    }
  }
}
