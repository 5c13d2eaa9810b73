import { EventEmitter } from "node:events";

/** Looks after a write's source while the path is judged, and gives a function that releases it as a failed write does. */
export function holdSource(source: AsyncIterable<Uint8Array>): () => void {
  // A Node stream that fails before it is read would crash the process. Reading it throws the same error.
  if (source instanceof EventEmitter) source.on("error", () => {});
  return () => {
    // The iterator of a Node stream does nothing on `return` before its first step.
    if (source instanceof EventEmitter && "destroy" in source && typeof source.destroy === "function") source.destroy();
    else void (async () => source[Symbol.asyncIterator]().return?.())().catch(() => {});
  };
}

/** What a check of the arguments may use up in place of the source: an empty one, or the same bad value. */
export function standInFor(source: AsyncIterable<Uint8Array>): AsyncIterable<Uint8Array> {
  return typeof source === "object" && source !== null && Symbol.asyncIterator in source
    ? (async function* () {})()
    : source;
}
