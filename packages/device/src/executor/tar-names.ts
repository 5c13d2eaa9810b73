import { decodeName } from "@execenv/core/adapter";

const BLOCK_BYTES = 512;
/** The limit on a long-name or pax header that is buffered. Far more than the longest path. */
const MAX_LONG_NAME_BYTES = 64 * 1024;
/** The types of extended headers: their content is metadata about the next entry, not a file. */
const [GNU_LONG_NAME, GNU_LONG_LINK, PAX_ENTRY, PAX_GLOBAL] = ["L", "K", "x", "g"];

/**
 * Extracts the entry names from a stream if it is a tar archive, in constant memory. It stops for good at the first
 * block that should be a header but is not, so other input is never reported as a name.
 */
export class TarNameParser {
  /** The header block, or the extended header's content, that is being filled. */
  #buffer: Buffer = Buffer.alloc(BLOCK_BYTES);
  #filled = 0;
  /** The type of the extended header whose content is in `#buffer`, or `undefined` if that holds a header block. */
  #collecting: string | undefined;
  #bytesToSkip = 0;
  #nextName: string | undefined;
  #nextSize: number | undefined;

  /** Consumes a chunk, and returns the names of the entries whose headers end in it. */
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
      const name = this.#collecting === undefined ? this.#readHeader() : this.#readExtendedHeader();
      if (name !== undefined) names.push(name);
      this.#filled = 0;
    }
    return names;
  }

  #readHeader(): string | undefined {
    const header = this.#buffer;
    const size = parseSize(header);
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
      this.#bytesToSkip = roundUpToBlock(size);
      return undefined;
    }
    // Only the POSIX format ("ustar\0") has a name prefix at offset 345. GNU's stores other fields there.
    const prefix = header[262] === 0 ? parseString(header.subarray(345, 500)) : "";
    const name = this.#nextName ?? (prefix && `${prefix}/`) + parseString(header.subarray(0, 100));
    this.#bytesToSkip = roundUpToBlock(this.#nextSize ?? size);
    this.#nextName = this.#nextSize = undefined;
    return name;
  }

  #readExtendedHeader(): undefined {
    const content = this.#buffer;
    if (this.#collecting === GNU_LONG_NAME) this.#nextName = parseString(content);
    else {
      // Each pax record has the form "LENGTH key=value\n".
      for (let at = 0, length = 1; at < content.length && length > 0; at += length) {
        length = Number.parseInt(content.toString("latin1", at, at + 20), 10);
        const [, key, value = ""] = /^\d+ (\w+)=(.*)\n$/s.exec(decodeName(content.subarray(at, at + length))) ?? [];
        if (key === "path") this.#nextName = value;
        else if (key === "size" && /^\d+$/.test(value)) this.#nextSize = Number(value);
      }
    }
    this.#bytesToSkip = roundUpToBlock(content.length) - content.length;
    this.#collecting = undefined;
    this.#buffer = Buffer.alloc(BLOCK_BYTES);
    return undefined;
  }
}

function isHeader(block: Buffer): boolean {
  if (block.toString("latin1", 257, 262) !== "ustar") return false;
  // The checksum is computed with its own field filled with spaces.
  const sum = block.reduce((total, byte, at) => total + (at >= 148 && at < 156 ? 0x20 : byte), 0);
  return sum === Number.parseInt(block.toString("latin1", 148, 156), 8);
}

/** Parses a header's size field, which is octal, or base 256 for sizes of 8 GiB or more. */
function parseSize(header: Buffer): number {
  return header[124] === 0x80 ? header.readUIntBE(130, 6) : Number.parseInt(header.toString("latin1", 124, 136), 8);
}

function roundUpToBlock(size: number): number {
  return Math.ceil(size / BLOCK_BYTES) * BLOCK_BYTES;
}

function parseString(field: Buffer): string {
  return decodeName(field.includes(0) ? field.subarray(0, field.indexOf(0)) : field);
}
