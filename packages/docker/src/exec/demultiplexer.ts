const HEADER_BYTES = 8;
const STREAMS = [undefined, "stdout", "stderr"] as const;

export type StreamName = "stdout" | "stderr";

/**
 * Splits an exec's output into stdout and stderr. A frame is a stream number, three zero bytes, a 32-bit length and the
 * payload. Payload bytes are delivered as they arrive, without being copied.
 */
export class Demultiplexer {
  readonly #deliver: (stream: StreamName, bytes: Buffer) => void;
  readonly #header: Buffer = Buffer.alloc(HEADER_BYTES);
  #headerFill: number = 0;
  #stream: StreamName = "stdout";
  #remaining: number = 0;

  constructor(deliver: (stream: StreamName, bytes: Buffer) => void) {
    this.#deliver = deliver;
  }

  /** Throws if a frame's header is invalid. */
  push(chunk: Buffer): void {
    for (let offset = 0; offset < chunk.length; ) {
      offset += this.#remaining > 0 ? this.#takePayload(chunk, offset) : this.#takeHeader(chunk, offset);
    }
  }

  #takePayload(chunk: Buffer, offset: number): number {
    const bytes = chunk.subarray(offset, offset + this.#remaining);
    this.#remaining -= bytes.length;
    this.#deliver(this.#stream, bytes);
    return bytes.length;
  }

  #takeHeader(chunk: Buffer, offset: number): number {
    const taken = chunk.copy(this.#header, this.#headerFill, offset);
    this.#headerFill = (this.#headerFill + taken) % HEADER_BYTES;
    if (this.#headerFill > 0) return taken;
    const stream = STREAMS[this.#header.readUInt32LE(0)];
    if (!stream) throw new Error("the daemon sent something other than an exec's output");
    this.#stream = stream;
    this.#remaining = this.#header.readUInt32BE(4);
    return taken;
  }
}
