import type { Duplex } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import type { Daemon } from "../daemon/daemon.ts";
import { undefinedIfNotFound } from "../errors.ts";

/** The daemon responds to a start request before it starts the exec. An exec not begun after this long was dropped. */
const START_TIMEOUT_MS = 2000;
const POLL_MS = 10;

/**
 * Keeps execs from starting while the container is being paused. A pause in the middle of a start freezes the runtime's
 * helper process while containerd's shim waits for it, and the daemon can then neither unpause nor remove the
 * container.
 */
export class ExecStartGate {
  readonly #daemon: Daemon;
  /** Execs that have produced no output yet, by id. Each promise gives the time when the start request finished. */
  readonly #unconfirmed: Map<string, Promise<number>> = new Map();
  #pause: Promise<unknown> | undefined;

  constructor(daemon: Daemon) {
    this.#daemon = daemon;
  }

  /** Starts an exec once no pause is in progress. `use` must attach its data listener synchronously. */
  async start<T>(id: string, request: () => Promise<Duplex>, use: (connection: Duplex) => T): Promise<T> {
    while (this.#pause) await this.#pause;
    const requested = request();
    const now = (): number => performance.now();
    this.#unconfirmed.set(id, requested.then(now, now));
    const confirm = (): boolean => this.#unconfirmed.delete(id);
    return use((await requested).once("data", confirm).once("end", confirm));
  }

  /** Runs `pause` once all pending execs have started, and makes new execs wait until it has finished. */
  runExclusive(pause: () => Promise<void>, timeout: AbortSignal): Promise<void> {
    const starts = [...this.#unconfirmed].map(async ([id, respondedAt]) =>
      this.#awaitStart(id, await respondedAt, timeout),
    );
    const pausing = Promise.all(starts).then(pause);
    this.#pause = pausing.catch(() => {}).finally(() => (this.#pause = undefined));
    return pausing;
  }

  async #awaitStart(id: string, respondedAt: number, timeout: AbortSignal): Promise<void> {
    while (this.#unconfirmed.has(id)) {
      const state = await this.#daemon.api(timeout).getExec(id).inspect().catch(undefinedIfNotFound);
      const mayBegin = state?.ExitCode === null && performance.now() - respondedAt < START_TIMEOUT_MS;
      if (state?.Pid === 0 && (state.Running || mayBegin)) await sleep(POLL_MS);
      else this.#unconfirmed.delete(id);
    }
  }
}
