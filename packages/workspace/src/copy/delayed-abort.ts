import { onAbort, Timer } from "@execenv/core/adapter";

/** How long the destination may keep working, or cleaning up, after an abort or a timeout. */
export const GRACE_MS = 2000;

/**
 * A signal that aborts `GRACE_MS` after the operation's signal. It lets the destination store what it has already
 * received, because killing its tar at once would leave a partly written file.
 */
export class DelayedAbort implements Disposable {
  readonly #stop = new AbortController();
  readonly #stopListening: () => void;
  #timer: Timer | undefined;

  constructor(operationSignal: AbortSignal) {
    this.#stopListening = onAbort(operationSignal, () => (this.#timer = new Timer(GRACE_MS, () => this.#stop.abort())));
  }

  get signal(): AbortSignal {
    return this.#stop.signal;
  }

  [Symbol.dispose](): void {
    this.#stopListening();
    this.#timer?.cancel();
    this.#stop.abort();
  }
}
