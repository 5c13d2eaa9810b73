import { throwIfAborted, untilAborted } from "@execenv/core/adapter";
import type { Dialect } from "../dialect.ts";
import { Batcher } from "../protocol/batcher.ts";
import type { EngineShell } from "../protocol/engine-shell.ts";
import { awaitReply, garbledReply, withReply } from "../protocol/request.ts";
import { outputOf } from "./failures.ts";

const SLICE_BYTES = 8 * 1024 * 1024;

export type Content = Uint8Array | AsyncIterable<Uint8Array>;

/** Sends the content of a write after `begin_write`. The shell confirms each payload with a record, and replies at the end. */
export class Upload {
  readonly #shell: EngineShell;
  readonly #abortSignal: AbortSignal | undefined;
  readonly #maxInFlight: number;
  readonly #inFlight: { resolve(): void; reject(error: unknown): void }[] = [];
  readonly #reply: Promise<unknown>;
  readonly #failure: AbortController = new AbortController();
  #lastSent: Promise<void> = Promise.resolve();
  #size: number = 0;

  constructor(shell: EngineShell, dialect: Dialect, abortSignal: AbortSignal | undefined) {
    this.#shell = shell;
    this.#abortSignal = abortSignal;
    // A second payload in flight keeps the connection busy while the first is being confirmed.
    this.#maxInFlight = dialect.readsAhead ? 1 : 2;
    this.#reply = awaitReply(shell, { onReceived: () => this.#acknowledge() }).then(outputOf);
    this.#reply.catch((error: unknown) => {
      this.#failure.abort(error);
      for (const payload of this.#inFlight.splice(0)) payload.reject(error);
    });
  }

  /** Returns the number of bytes sent. No payload is in flight when it returns or throws. */
  async send(content: Content): Promise<number> {
    try {
      await (Symbol.asyncIterator in content ? this.#sendChunks(content) : this.#sendSlices(content));
    } finally {
      await this.#lastSent;
      this.#shell.send(withReply("true"));
      await this.#reply;
    }
    return this.#size;
  }

  async #sendSlices(content: Uint8Array): Promise<void> {
    const sent: Promise<void>[] = [];
    for (let start = 0; start < content.length; start += SLICE_BYTES) {
      await sent.at(-this.#maxInFlight);
      throwIfAborted(this.#abortSignal);
      sent.push(this.#sendPayload(content.subarray(start, start + SLICE_BYTES)));
    }
  }

  async #sendChunks(source: AsyncIterable<Uint8Array>): Promise<void> {
    const batcher = new Batcher((payload) => this.#sendPayload(payload), this.#maxInFlight);
    const chunks = source[Symbol.asyncIterator]();
    try {
      for (;;) {
        // Stop waiting for a slow source if the shell fails. `send` then throws the shell's error.
        const next = await untilAborted(chunks.next(), this.#failure.signal);
        if (next.done) return;
        await batcher.add(next.value);
      }
    } finally {
      await batcher.flush();
    }
  }

  #acknowledge(): void {
    const payload = this.#inFlight.shift();
    if (!payload) throw garbledReply();
    payload.resolve();
  }

  #sendPayload(payload: Uint8Array): Promise<void> {
    this.#lastSent = new Promise((resolve, reject) => {
      if (this.#failure.signal.aborted) reject(this.#failure.signal.reason);
      else this.#inFlight.push({ resolve, reject });
    });
    this.#lastSent.catch(() => {});
    this.#size += payload.length;
    this.#shell.send(`receive ${payload.length}; send_record received`, payload);
    return this.#lastSent;
  }
}
