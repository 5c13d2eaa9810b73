import { createHash } from "node:crypto";
import type { Snapshot } from "../types.ts";

type Sum = Pick<Snapshot, "sha256" | "size">;

/** Hands chunks on, and at their end tells `onEnd` what has passed. What that throws, the reader gets. */
export async function* summed(
  chunks: AsyncIterable<Uint8Array>,
  onEnd: (sum: Sum) => void,
): AsyncGenerator<Uint8Array> {
  const hash = createHash("sha256");
  let size = 0;
  for await (const chunk of chunks) {
    hash.update(chunk);
    size += chunk.length;
    yield chunk;
  }
  onEnd({ sha256: hash.digest("hex"), size });
}

/** Throws what `damaged` makes, if the chunks are not those of the snapshot. */
export async function* verified(
  chunks: AsyncIterable<Uint8Array>,
  expected: Sum,
  damaged: (problem: string) => Error,
): AsyncGenerator<Uint8Array> {
  let left = expected.size;
  const check = ({ sha256 }: Sum): void => {
    if (sha256 !== expected.sha256) throw damaged(left > 0 ? "it is cut short" : "its checksum is wrong");
  };
  for await (const chunk of summed(chunks, check)) {
    left -= chunk.length;
    if (left < 0) throw damaged("it is too long");
    yield chunk;
  }
}
