import { EventEmitter } from "node:events";
import { isUint8Array } from "node:util/types";
import { abortedError, onAbort, throwIfAborted, untilAborted, untilAbortedWithGrace } from "../abort.ts";
import { EnvError, messageOf } from "../errors.ts";
import type { LifeCycle } from "../life-cycle/life-cycle.ts";
import { invalid } from "../options/check.ts";
import type { Rule } from "../options/rule.ts";
import { typeName } from "../show.ts";
import { toFileError } from "./failures.ts";

/** How long `destroy` waits for the next chunk of a `writeStream`'s source. The rest of its 10 s is for the clean-ups. */
const SILENCE_LIMIT_MS = 3000;

/** Validates the `source` argument of `writeStream`. */
export const byteSource: Rule = (value) =>
  typeof value === "object" && value !== null && Symbol.asyncIterator in value
    ? undefined
    : `must be an async iterable, not ${typeName(value)}; for a string or bytes, use writeFile`;

/** A plain `Uint8Array` over the same memory, so that every adapter returns the same type, and none a `Buffer`. */
export function plainBytes(bytes: Uint8Array): Uint8Array {
  return new Uint8Array(bytes.buffer, bytes.byteOffset, bytes.length);
}

/** Wraps a backend's chunks in a stream. A failure, an abort and `destroy` each error the stream with a `FileError`. */
export function toReadableStream(
  lifeCycle: LifeCycle,
  chunks: AsyncIterator<Uint8Array>,
  path: string,
  abortSignal: AbortSignal | undefined,
): ReadableStream<Uint8Array> {
  const cancels: (() => void)[] = [];
  let open = true;
  const release = async (): Promise<void> => {
    if (!open) return;
    open = false;
    for (const cancel of cancels) cancel();
    await chunks.return?.().catch(() => {});
  };
  const fail = (controller: ReadableStreamDefaultController, thrown: unknown): Promise<void> => {
    lifeCycle.recordIfFinal(thrown);
    if (open) controller.error(toFileError(thrown, "read", path));
    return release();
  };
  return new ReadableStream<Uint8Array>({
    start(controller) {
      cancels.push(onAbort(abortSignal, () => void fail(controller, abortedError(abortSignal))));
      if (open) cancels.push(lifeCycle.onDestroy((error) => fail(controller, error)));
    },
    async pull(controller) {
      try {
        const next = await chunks.next();
        if (!open) return;
        if (!next.done) return controller.enqueue(plainBytes(next.value));
        await release();
        controller.close();
      } catch (thrown) {
        await fail(controller, thrown);
      }
    },
    cancel: release,
  });
}

/** Wraps a source so that, once `destroy` has been called, it fails if its next chunk does not come in time. */
export function withTimeoutAtDestroy(source: Source, destroySignal: AbortSignal): AsyncIterable<Uint8Array> {
  const chunks = source[Symbol.asyncIterator]();
  const next = (): Promise<IteratorResult<Uint8Array>> =>
    untilAbortedWithGrace(chunks.next(), destroySignal, SILENCE_LIMIT_MS, () => destroySignal.reason);
  return { [Symbol.asyncIterator]: () => ({ next }) };
}

/** Wraps the source of a `writeStream`: it validates each chunk, fails on an abort, and can be closed unread. */
export class Source implements AsyncIterable<Uint8Array> {
  readonly #source: AsyncIterable<Uint8Array>;
  readonly #abortSignal: AbortSignal | undefined;
  #iterator: AsyncIterator<Uint8Array> | undefined;

  constructor(source: AsyncIterable<Uint8Array>, abortSignal: AbortSignal | undefined) {
    this.#source = source;
    this.#abortSignal = abortSignal;
    // A Node stream that fails before it is read would crash the process. Reading it throws the same error.
    if (source instanceof EventEmitter) source.on("error", () => {});
  }

  [Symbol.asyncIterator](): AsyncIterator<Uint8Array> {
    return { next: () => this.#next() };
  }

  /** Closes the source. It does not wait, because a generator's `return` settles only after its pending `next`. */
  release(): void {
    const source = this.#source;
    // `return` on a Node stream's iterator does nothing before the first `next`, so the stream is destroyed directly.
    if (source instanceof EventEmitter && "destroy" in source && typeof source.destroy === "function") source.destroy();
    else void (async () => this.#open().return?.())().catch(() => {});
  }

  #open(): AsyncIterator<Uint8Array> {
    this.#iterator ??= this.#source[Symbol.asyncIterator]();
    return this.#iterator;
  }

  async #next(): Promise<IteratorResult<Uint8Array>> {
    throwIfAborted(this.#abortSignal);
    const next = await untilAborted(this.#read(), this.#abortSignal);
    throwIfAborted(this.#abortSignal);
    if (next.done || isUint8Array(next.value)) return next;
    throw invalid(`The source must yield Uint8Array chunks, not ${typeName(next.value)}.`);
  }

  async #read(): Promise<IteratorResult<Uint8Array>> {
    try {
      return await this.#open().next();
    } catch (cause) {
      // The source's error code is dropped: `not_found`, say, would seem to be about the file that is being written.
      throw new EnvError("unknown", `its source failed: ${messageOf(cause)}`, { cause, reason: "source_failed" });
    }
  }
}
