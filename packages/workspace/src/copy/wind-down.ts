import { onAbort, Timer } from "@execenv/core/adapter";

export const GRACE_MS = 2000;

/**
 * The signal for a destination's calls. When a job is to stop, the source does so at once, but the destination gets a
 * moment more to store what it has been sent: a tar that was killed would leave half a file in a whole one's place.
 */
export class WindDown implements Disposable {
  readonly #stop = new AbortController();
  readonly #stopListening: () => void;
  #timer: Timer | undefined;

  constructor(jobSignal: AbortSignal) {
    this.#stopListening = onAbort(jobSignal, () => (this.#timer = new Timer(GRACE_MS, () => this.#stop.abort())));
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
