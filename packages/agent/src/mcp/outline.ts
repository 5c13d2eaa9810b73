import { parseJson } from "@execenv/core/internal";
import type { RequestId } from "@modelcontextprotocol/server";

const SPACE = 0x20;
const QUOTE = 0x22;
const COMMA = 0x2c;
const OPEN_BRACKET = 0x5b;
const BACKSLASH = 0x5c;
const CLOSE_BRACKET = 0x5d;
const OPEN_BRACE = 0x7b;
const CLOSE_BRACE = 0x7d;

/** How many bytes of each top-level member are kept. Only `"id": …` is needed in full. */
const MAX_MEMBER_BYTES = 1024;
/** A valid message has at most four top-level members. This limits the work spent on an invalid line. */
const MAX_MEMBERS = 100;

/**
 * Scans a JSON-RPC message for its ID, depth and number of values, without buffering or parsing it. It scans the whole
 * line, because the official client sends `id` last.
 */
export class MessageOutline {
  id: RequestId | undefined;
  /** True if the message has `result` or `error`. Its ID then belongs to a request of the server, not of the client. */
  isResponse = false;
  /** The approximate number of JSON values. A parsed value takes far more memory than its text. */
  values = 0;
  maxDepth = 0;
  #depth = 0;
  #isInString = false;
  #isEscaped = false;
  #member: number[] = [];
  #members = 0;

  add(bytes: Uint8Array): void {
    for (let at = 0; at < bytes.length; ) {
      if (this.#isInString) at = this.#addString(bytes, at);
      else this.#addOutsideString(bytes[at++] as number);
    }
  }

  /** Scans to the end of the string or of `bytes`, and returns that offset. This is the hot loop for long lines. */
  #addString(bytes: Uint8Array, start: number): number {
    let at = start + (this.#isEscaped ? 1 : 0);
    while (at < bytes.length && bytes[at] !== QUOTE) at += bytes[at] === BACKSLASH ? 2 : 1;
    this.#isEscaped = at > bytes.length;
    this.#isInString = at >= bytes.length;
    const end = Math.min(at + 1, bytes.length);
    if (this.#depth === 1) for (let kept = start; kept < end; kept++) if (!this.#keep(bytes[kept] as number)) break;
    return end;
  }

  #addOutsideString(byte: number): void {
    if (byte === OPEN_BRACE || byte === OPEN_BRACKET) {
      this.values++;
      this.maxDepth = Math.max(this.maxDepth, ++this.#depth);
    } else if (byte === CLOSE_BRACE || byte === CLOSE_BRACKET) {
      if (this.#depth-- === 1) this.#endMember();
    } else if (byte === COMMA) {
      this.values++;
      if (this.#depth === 1) this.#endMember();
    } else if (byte > SPACE) {
      this.#isInString = byte === QUOTE;
      if (this.#depth === 1) this.#keep(byte);
    }
  }

  #keep(byte: number): boolean {
    const hasRoom = this.#member.length <= MAX_MEMBER_BYTES && this.#members < MAX_MEMBERS;
    if (hasRoom) this.#member.push(byte);
    return hasRoom;
  }

  #endMember(): void {
    if (this.#members++ >= MAX_MEMBERS) return;
    const isWhole = this.#member.length <= MAX_MEMBER_BYTES;
    const [, name, value = ""] = /^"(id|result|error)":(.*)/s.exec(Buffer.from(this.#member).toString()) ?? [];
    this.#member = [];
    if (name === "id") this.id = isWhole ? parseId(value) : undefined;
    else if (name !== undefined) this.isResponse = true;
  }
}

function parseId(json: string): RequestId | undefined {
  const id = parseJson(json);
  return typeof id === "string" || Number.isSafeInteger(id) ? (id as RequestId) : undefined;
}
