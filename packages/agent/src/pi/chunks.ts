import { type BoundFileObject, unwrap } from "@execenv/core";

/** Large enough that round trips do not dominate a scan. */
export const CHUNK_BYTES = 1024 * 1024;

/** Reads an open file in chunks, from its start up to `limit` bytes. */
export async function* chunksOf(
  file: BoundFileObject,
  limit: number,
  abortSignal: AbortSignal | undefined,
): AsyncGenerator<Uint8Array> {
  for (let start = 0; start < limit; start += CHUNK_BYTES) {
    const chunk = unwrap(await file.read({ start, length: Math.min(CHUNK_BYTES, limit - start), abortSignal }));
    yield chunk;
    if (chunk.length < CHUNK_BYTES) return;
  }
}
