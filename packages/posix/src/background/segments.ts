import { EnvError } from "@execenv/core";
import type { SpooledOutput } from "@execenv/core/adapter";

export const MIB: number = 1024 * 1024;
/** Several times the output that a job keeps, so only a broken target can exceed it. */
const MAX_BYTES = 64 * MIB;

interface Segment {
  stream: string;
  start: number;
  chunks: Buffer[];
  size: number;
}

/** Collects what `read_spool` prints: segments of a job's stdout and stderr, in any order. */
export class Segments {
  readonly #segments: Segment[] = [];
  #size: number = 0;

  begin([stream = "", mib, rest, skipped]: string[]): void {
    this.#segments.push({ stream, start: Number(mib) * MIB + Number(rest) + Number(skipped), chunks: [], size: 0 });
  }

  add(bytes: Buffer): void {
    const segment = this.#segments.at(-1);
    this.#size += bytes.length;
    if (!segment || this.#size > MAX_BYTES)
      throw new EnvError("unknown", "The target sent invalid output for a background command.");
    segment.chunks.push(bytes);
    segment.size += bytes.length;
  }

  /** Joins a stream's segments after the last gap. A gap means that a segment was removed, or cut short by a full disk. */
  join(stream: string, from: number): SpooledOutput {
    let [start, end, chunks] = [from, from, [] as Buffer[]];
    const ofStream = this.#segments.filter((segment) => segment.stream === stream);
    for (const segment of ofStream.toSorted((left, right) => left.start - right.start || left.size - right.size)) {
      if (segment.start !== end) [start, chunks] = [segment.start, []];
      chunks = chunks.concat(segment.chunks);
      end = segment.start + segment.size;
    }
    return { start, data: Buffer.concat(chunks) };
  }
}
