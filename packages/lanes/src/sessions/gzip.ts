import { pipeline, Readable, type Transform } from "node:stream";
import { createGunzip, createGzip } from "node:zlib";

/** Each chunk is a trip to zlib's thread. */
const CHUNK_BYTES = 512 * 1024;
/** A save is waited for at the end of every turn. Higher levels take several times as long, for a fifth less. */
const LEVEL = 1;

type Chunks = AsyncIterable<Uint8Array>;

export function gzip(chunks: Chunks): Chunks {
  return through(chunks, () => createGzip({ level: LEVEL, chunkSize: CHUNK_BYTES }));
}

export function gunzip(chunks: Chunks): Chunks {
  return through(chunks, () => createGunzip({ chunkSize: CHUNK_BYTES }));
}

async function* through(chunks: Chunks, create: () => Transform): AsyncGenerator<Uint8Array> {
  const transform = create();
  const fed = new Promise<void>((resolve, reject) => {
    pipeline(Readable.from(chunks, { highWaterMark: 2 }), transform, (error) => (error ? reject(error) : resolve()));
  });
  fed.catch(() => {});
  yield* transform;
  // zlib ends at the end of its own stream, and what follows may yet be found wrong.
  await fed;
}
