import { throwIfAborted, untilAborted } from "@execenv/core/adapter";
import type { Dialect } from "../dialect.ts";
import { Batcher } from "../protocol/batcher.ts";
import type { EngineShell } from "../protocol/engine-shell.ts";
import { awaitReply, garbledReply, withReply } from "../protocol/request.ts";
import { outputOf } from "./failures.ts";

const SLICE_BYTES = 8 * 1024 * 1024;

export type Content = Uint8Array | AsyncIterable<Uint8Array>;

/** The payloads of a write that a shell has begun. Each is answered by a record, and only the last by a reply. */
export class Upload {
  readonly #shell: EngineShell;
  readonly #abortSignal: AbortSignal | undefined;
  readonly #maxUnderWay: number;
  readonly #underWay: { resolve(): void; reject(error: unknown): void }[] = [];
  readonly #ended: Promise<unknown>;
  readonly #failure: AbortController = new AbortController();
  #lastSent: Promise<void> = Promise.resolve();
  #size: number = 0;

  constructor(shell: EngineShell, dialect: Dialect, abortSignal: AbortSignal | undefined) {
    this.#shell = shell;
    this.#abortSignal = abortSignal;
    // With one payload right behind another, the link is never idle.
    this.#maxUnderWay = dialect.readsAhead ? 1 : 2;
    this.#ended = awaitReply(shell, { onTaken: () => this.#acknowledge() }).then(outputOf);
    this.#ended.catch((error: unknown) => {
      this.#failure.abort(error);
      for (const payload of this.#underWay.splice(0)) payload.reject(error);
    });
  }

  /** Gives the number of bytes. No payload is under way when it returns or throws. */
  async send(content: Content): Promise<number> {
    try {
      await (Symbol.asyncIterator in content ? this.#sendChunks(content) : this.#sendSlices(content));
    } finally {
      await this.#lastSent;
      this.#shell.send(withReply("true"));
      await this.#ended;
    }
    return this.#size;
  }

  async #sendSlices(content: Uint8Array): Promise<void> {
    const sent: Promise<void>[] = [];
    for (let start = 0; start < content.length; start += SLICE_BYTES) {
      await sent.at(-this.#maxUnderWay);
      throwIfAborted(this.#abortSignal);
      sent.push(this.#sendPayload(content.subarray(start, start + SLICE_BYTES)));
    }
  }

  async #sendChunks(source: AsyncIterable<Uint8Array>): Promise<void> {
    const batcher = new Batcher((payload) => this.#sendPayload(payload), this.#maxUnderWay);
    const chunks = source[Symbol.asyncIterator]();
    try {
      for (;;) {
        // A source may be silent for long. The cause of a failure meanwhile is thrown when the reply is awaited.
        const next = await untilAborted(chunks.next(), this.#failure.signal);
        if (next.done) return;
        await batcher.add(next.value);
      }
    } finally {
      await batcher.flush();
    }
  }

  #acknowledge(): void {
    const payload = this.#underWay.shift();
    if (!payload) throw garbledReply();
    payload.resolve();
  }

  #sendPayload(payload: Uint8Array): Promise<void> {
    this.#lastSent = new Promise((resolve, reject) => {
      if (this.#failure.signal.aborted) reject(this.#failure.signal.reason);
      else this.#underWay.push({ resolve, reject });
    });
    this.#lastSent.catch(() => {});
    this.#size += payload.length;
    this.#shell.send(`receive ${payload.length}; record taken`, payload);
    return this.#lastSent;
  }
}
