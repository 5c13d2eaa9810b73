import { createHash } from "node:crypto";
import type { Snapshot } from "../types.ts";

type Checksum = Pick<Snapshot, "sha256" | "size">;

/** Passes chunks through, then calls `onEnd` with their hash and size. If `onEnd` throws, the iteration fails. */
export async function* computeChecksum(
  chunks: AsyncIterable<Uint8Array>,
  onEnd: (sum: Checksum) => void,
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

/** Passes chunks through, and throws `damaged(problem)` if their size or hash is not as expected. */
export async function* verifyChecksum(
  chunks: AsyncIterable<Uint8Array>,
  expected: Checksum,
  damaged: (problem: string) => Error,
): AsyncGenerator<Uint8Array> {
  let remaining = expected.size;
  const check = ({ sha256 }: Checksum): void => {
    if (sha256 !== expected.sha256) throw damaged(remaining > 0 ? "it is truncated" : "its checksum is wrong");
  };
  for await (const chunk of computeChecksum(chunks, check)) {
    remaining -= chunk.length;
    if (remaining < 0) throw damaged("it is too long");
    yield chunk;
  }
}
