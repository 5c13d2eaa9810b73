import { setImmediate } from "node:timers/promises";
import { throwIfAborted } from "@execenv/core/adapter";

/** A loop over this many bytes takes a few milliseconds. */
const SLICE_BYTES = 1024 * 1024;

/** Splits a long scan into ranges. Between ranges it yields to the event loop, and throws if the signal has aborted. */
export async function* slicesOf(length: number, abortSignal?: AbortSignal): AsyncGenerator<[from: number, to: number]> {
  for (let from = 0; from < length; from += SLICE_BYTES) {
    if (from > 0) await setImmediate();
    throwIfAborted(abortSignal);
    yield [from, Math.min(from + SLICE_BYTES, length)];
  }
}
