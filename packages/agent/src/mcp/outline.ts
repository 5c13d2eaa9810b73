import type { RequestId } from "@modelcontextprotocol/server";

const SPACE = 0x20;
const QUOTE = 0x22;
const COMMA = 0x2c;
const OPEN_BRACKET = 0x5b;
const BACKSLASH = 0x5c;
const CLOSE_BRACKET = 0x5d;
const OPEN_BRACE = 0x7b;
const CLOSE_BRACE = 0x7d;

/** How much of each top-level member is kept. It is ample for `"id": …`. */
const MAX_MEMBER_BYTES = 1024;
/** A message has four members. This bounds the work on a line that is no message. */
const MAX_MEMBERS = 100;

/**
 * What can be learnt about a JSON-RPC message without keeping or parsing it. It looks at the whole line, since the
 * official client sends `id` last.
 */
export class MessageOutline {
  id: RequestId | undefined;
  /** It has a `result` or an `error`, so its id is not one of the client's requests. */
  isResponse = false;
  /** About how many values it has. Parsing takes far more memory for each than its text does. */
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

  /** Reads to the end of the string or of the bytes, and gives that offset. Nearly all of a long line passes here. */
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
  try {
    const id: unknown = JSON.parse(json);
    return typeof id === "string" || Number.isSafeInteger(id) ? (id as RequestId) : undefined;
  } catch {
    return undefined;
  }
}
