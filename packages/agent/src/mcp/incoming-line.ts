import {
  type JSONRPCMessage,
  ProtocolErrorCode,
  parseJSONRPCMessage,
  type RequestId,
} from "@modelcontextprotocol/server";
import { MessageOutline } from "./outline.ts";

const MAX_MIB = 128;
const MAX_VALUES = 1_000_000;
const MAX_DEPTH = 100;

/** Why a line is not served. `id` is its request's, if that could be read. */
export interface Refusal {
  id: RequestId | undefined;
  code: number;
  message: string;
}

/** One line from the client, as it arrives. Once it is past a limit, none of it is kept. */
export class IncomingLine {
  readonly #outline = new MessageOutline();
  #pieces: Uint8Array[] = [];
  #bytes = 0;

  add(piece: Uint8Array): void {
    this.#bytes += piece.length;
    this.#outline.add(piece);
    if (this.#excess() === undefined) this.#pieces.push(piece);
    else this.#pieces = [];
  }

  /** A blank line has neither a message nor a refusal. No refusal quotes the line, which may hold a secret. */
  finish(): { message?: JSONRPCMessage; refusal?: Refusal } {
    const id = this.#outline.isResponse ? undefined : this.#outline.id;
    const refuse = (code: number, problem: string): { refusal: Refusal } => ({
      refusal: { id, code, message: `Nothing was done: the message ${problem}.` },
    });
    const excess = this.#excess();
    if (excess !== undefined) return refuse(ProtocolErrorCode.InvalidRequest, excess);

    // Trimming also takes off a byte order mark.
    const text = Buffer.concat(this.#pieces.splice(0)).toString().trim();
    if (text === "") return {};
    try {
      return { message: parseJSONRPCMessage(JSON.parse(text)) };
    } catch (thrown) {
      return thrown instanceof SyntaxError
        ? refuse(ProtocolErrorCode.ParseError, "is not JSON. Send each message as one line of JSON, in UTF-8")
        : refuse(ProtocolErrorCode.InvalidRequest, "is not one JSON-RPC 2.0 request, notification or response");
    }
  }

  #excess(): string | undefined {
    if (this.#bytes > MAX_MIB * 1024 * 1024) {
      return `has ${this.#bytes} bytes, and the limit is ${MAX_MIB} MiB. Send large content in parts`;
    }
    if (this.#outline.maxDepth > MAX_DEPTH) return `nests more than ${MAX_DEPTH} deep`;
    return this.#outline.values > MAX_VALUES ? `has more than ${MAX_VALUES} values` : undefined;
  }
}
