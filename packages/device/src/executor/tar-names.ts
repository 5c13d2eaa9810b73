import { decodeName } from "@execenv/core/adapter";

const BLOCK_BYTES = 512;
/** Far more than the longest path. */
const MAX_LONG_NAME_BYTES = 64 * 1024;
/** Headers whose content describes the next entry. */
const [GNU_LONG_NAME, GNU_LONG_LINK, PAX_ENTRY, PAX_GLOBAL] = ["L", "K", "x", "g"];

/**
 * Finds the names in a stream that is a tar archive, in flat memory. It gives none for any other stream, and stops at
 * the first block that is not a header, so no other input can be taken for a name.
 */
export class TarNames {
  /** The block or long name that is being collected. */
  #buffer: Buffer = Buffer.alloc(BLOCK_BYTES);
  #filled = 0;
  /** The type of the header whose content is being collected, if it is not a header itself. */
  #collecting: string | undefined;
  #bytesToSkip = 0;
  #nextName: string | undefined;
  #nextSize: number | undefined;

  /** Gives the names whose headers end in this chunk. */
  push(chunk: Uint8Array): string[] {
    const names: string[] = [];
    for (let at = 0; at < chunk.length; ) {
      const skipped = Math.min(this.#bytesToSkip, chunk.length - at);
      this.#bytesToSkip -= skipped;
      at += skipped;
      const part = chunk.subarray(at, at + this.#buffer.length - this.#filled);
      this.#buffer.set(part, this.#filled);
      this.#filled += part.length;
      at += part.length;
      if (this.#filled < this.#buffer.length) continue;
      const name = this.#collecting === undefined ? this.#readHeader() : this.#readDescription();
      if (name !== undefined) names.push(name);
      this.#filled = 0;
    }
    return names;
  }

  #readHeader(): string | undefined {
    const header = this.#buffer;
    const size = sizeIn(header);
    if (!isHeader(header) || !(size >= 0)) {
      this.#bytesToSkip = Infinity;
      return undefined;
    }
    const type = header.toString("latin1", 156, 157);
    if ((type === GNU_LONG_NAME || type === PAX_ENTRY) && size > 0 && size <= MAX_LONG_NAME_BYTES) {
      this.#collecting = type;
      this.#buffer = Buffer.alloc(size);
      return undefined;
    }
    if ([GNU_LONG_NAME, GNU_LONG_LINK, PAX_ENTRY, PAX_GLOBAL].includes(type)) {
      this.#bytesToSkip = inBlocks(size);
      return undefined;
    }
    // GNU's format keeps other fields where POSIX has the name's prefix.
    const prefix = header[262] === 0 ? textOf(header.subarray(345, 500)) : "";
    const name = this.#nextName ?? (prefix && `${prefix}/`) + textOf(header.subarray(0, 100));
    this.#bytesToSkip = inBlocks(this.#nextSize ?? size);
    this.#nextName = this.#nextSize = undefined;
    return name;
  }

  #readDescription(): undefined {
    const content = this.#buffer;
    if (this.#collecting === GNU_LONG_NAME) this.#nextName = textOf(content);
    else {
      // Each record of pax is "LENGTH key=value\n".
      for (let at = 0, length = 1; at < content.length && length > 0; at += length) {
        length = Number.parseInt(content.toString("latin1", at, at + 20), 10);
        const [, key, value = ""] = /^\d+ (\w+)=(.*)\n$/s.exec(decodeName(content.subarray(at, at + length))) ?? [];
        if (key === "path") this.#nextName = value;
        else if (key === "size" && /^\d+$/.test(value)) this.#nextSize = Number(value);
      }
    }
    this.#bytesToSkip = inBlocks(content.length) - content.length;
    this.#collecting = undefined;
    this.#buffer = Buffer.alloc(BLOCK_BYTES);
    return undefined;
  }
}

function isHeader(block: Buffer): boolean {
  if (block.toString("latin1", 257, 262) !== "ustar") return false;
  // The checksum's own field counts as spaces.
  const sum = block.reduce((total, byte, at) => total + (at >= 148 && at < 156 ? 0x20 : byte), 0);
  return sum === Number.parseInt(block.toString("latin1", 148, 156), 8);
}

/** In octal, or from 8 GiB on in base 256. */
function sizeIn(header: Buffer): number {
  return header[124] === 0x80 ? header.readUIntBE(130, 6) : Number.parseInt(header.toString("latin1", 124, 136), 8);
}

function inBlocks(size: number): number {
  return Math.ceil(size / BLOCK_BYTES) * BLOCK_BYTES;
}

function textOf(field: Buffer): string {
  return decodeName(field.includes(0) ? field.subarray(0, field.indexOf(0)) : field);
}
