import { EnvError } from "@execenv/core";
import type { SpooledOutput } from "@execenv/core/adapter";

export const MIB: number = 1024 * 1024;
/** Several times what a spool holds. */
const MAX_BYTES = 64 * MIB;

interface Segment {
  stream: string;
  start: number;
  chunks: Buffer[];
  size: number;
}

/** What `read_spool` prints: parts of both streams, in any order. */
export class Segments {
  readonly #segments: Segment[] = [];
  #size: number = 0;

  begin([stream = "", mib, rest, skipped]: string[]): void {
    this.#segments.push({ stream, start: Number(mib) * MIB + Number(rest) + Number(skipped), chunks: [], size: 0 });
  }

  add(bytes: Buffer): void {
    const segment = this.#segments.at(-1);
    this.#size += bytes.length;
    if (!segment || this.#size > MAX_BYTES) throw new EnvError("unknown", "The target printed what no spool holds.");
    segment.chunks.push(bytes);
    segment.size += bytes.length;
  }

  /** All that follows the last hole. Segments are removed while they are read, and a full disk cuts them short. */
  endOf(stream: string, from: number): SpooledOutput {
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
