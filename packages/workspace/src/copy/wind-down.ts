import { onAbort, Timer } from "@execenv/core/adapter";

const GRACE_MS = 2000;

/**
 * The signal for a destination's calls. When the time is up, the source stops at once, but the destination gets a
 * moment more to store what it has been sent. The caller's abort stops both at once.
 */
export class WindDown implements Disposable {
  readonly #stop = new AbortController();
  readonly #stopListening: (() => void)[];
  #timer: Timer | undefined;

  constructor(jobSignal: AbortSignal, callerSignal: AbortSignal | undefined) {
    this.#stopListening = [
      onAbort(callerSignal, () => this.#stop.abort(callerSignal?.reason)),
      onAbort(jobSignal, () => (this.#timer = new Timer(GRACE_MS, () => this.#stop.abort()))),
    ];
  }

  get signal(): AbortSignal {
    return this.#stop.signal;
  }

  [Symbol.dispose](): void {
    for (const stop of this.#stopListening) stop();
    this.#timer?.cancel();
    this.#stop.abort();
  }
}
