const MAX_RECORD_BYTES = 200;
const NEWLINE = 0x0a;
const NOTHING = Buffer.alloc(0);

/** The callbacks of a {@link RecordSplitter}. */
export interface SplitterEvents {
  data(bytes: Buffer): void;
  record(words: string[]): void;
}

/**
 * Separates a shell's control records from the data around them, however the stream is chunked. A record is the marker
 * followed by a line of words.
 */
export class RecordSplitter {
  readonly #marker: Buffer;
  readonly #events: SplitterEvents;
  #held: Buffer = NOTHING;

  /** The marker's first byte must occur nowhere else in it. */
  constructor(marker: Buffer, events: SplitterEvents) {
    this.#marker = marker;
    this.#events = events;
  }

  /** Whether the last bytes are being held back because they may be the start of a record. */
  get holding(): boolean {
    return this.#held.length > 0;
  }

  /** Processes the next chunk. Throws if a record is too long. */
  push(chunk: Buffer): void {
    let rest = this.holding ? Buffer.concat([this.#held, chunk]) : chunk;
    this.#held = NOTHING;
    for (let start = rest.indexOf(this.#marker); start !== -1; start = rest.indexOf(this.#marker)) {
      const end = rest.indexOf(NEWLINE, start);
      if ((end === -1 ? rest.length : end) - start > MAX_RECORD_BYTES) throw new Error("a reply was garbled");
      if (end === -1) return this.#holdFrom(rest, start);
      if (start > 0) this.#events.data(rest.subarray(0, start));
      const line = rest.toString("latin1", start + this.#marker.length, end);
      this.#events.record(line.trim().split(" "));
      rest = rest.subarray(end + 1);
    }
    this.#holdFrom(rest, this.#startOfPartialMarker(rest));
  }

  #holdFrom(bytes: Buffer, start: number): void {
    this.#held = bytes.subarray(start);
    if (start > 0) this.#events.data(bytes.subarray(0, start));
  }

  #startOfPartialMarker(bytes: Buffer): number {
    for (let start = bytes.length - 1; start >= 0 && bytes.length - start < this.#marker.length; start--) {
      if (bytes[start] !== this.#marker[0]) continue;
      return this.#marker.compare(bytes, start, bytes.length, 0, bytes.length - start) === 0 ? start : bytes.length;
    }
    return bytes.length;
  }
}
