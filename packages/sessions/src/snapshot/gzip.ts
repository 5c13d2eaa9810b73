import { pipeline, Readable, type Transform } from "node:stream";
import { createGunzip, createGzip } from "node:zlib";

/** Each chunk is a trip to zlib's thread. */
const CHUNK_BYTES = 1024 * 1024;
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
    pipeline(Readable.from(gathered(chunks), { highWaterMark: 2 }), transform, (error) =>
      error ? reject(error) : resolve(),
    );
  });
  fed.catch(() => {});
  yield* transform;
  // zlib ends at the end of its own stream, and what follows may yet be found wrong.
  await fed;
}

async function* gathered(chunks: Chunks): AsyncGenerator<Uint8Array> {
  let parts: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of chunks) {
    parts.push(chunk);
    size += chunk.length;
    if (size < CHUNK_BYTES) continue;
    yield parts.length === 1 ? chunk : Buffer.concat(parts, size);
    [parts, size] = [[], 0];
  }
  yield Buffer.concat(parts, size);
}
