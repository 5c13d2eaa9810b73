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

/** The JSON-RPC error to send for a line that is rejected. `id` is the request's ID, if it could be read. */
export interface ErrorReply {
  id: RequestId | undefined;
  code: number;
  message: string;
}

/** Buffers one line from the client as it arrives. Once the line exceeds a limit, its content is discarded. */
export class IncomingLine {
  readonly #outline = new MessageOutline();
  #pieces: Uint8Array[] = [];
  #bytes = 0;

  add(piece: Uint8Array): void {
    this.#bytes += piece.length;
    this.#outline.add(piece);
    if (this.#exceededLimit() === undefined) this.#pieces.push(piece);
    else this.#pieces = [];
  }

  /** Parses the line. A blank line returns neither field. Errors never quote the line, which may contain a secret. */
  finish(): { message?: JSONRPCMessage; errorReply?: ErrorReply } {
    const id = this.#outline.isResponse ? undefined : this.#outline.id;
    const reject = (code: number, problem: string): { errorReply: ErrorReply } => ({
      errorReply: { id, code, message: `Nothing was done: the message ${problem}.` },
    });
    const exceededLimit = this.#exceededLimit();
    if (exceededLimit !== undefined) return reject(ProtocolErrorCode.InvalidRequest, exceededLimit);

    // `trim` also removes a byte order mark.
    const text = Buffer.concat(this.#pieces.splice(0)).toString().trim();
    if (text === "") return {};
    try {
      return { message: parseJSONRPCMessage(JSON.parse(text)) };
    } catch (thrown) {
      return thrown instanceof SyntaxError
        ? reject(ProtocolErrorCode.ParseError, "is not JSON. Send each message as one line of JSON, in UTF-8")
        : reject(ProtocolErrorCode.InvalidRequest, "is not one JSON-RPC 2.0 request, notification or response");
    }
  }

  #exceededLimit(): string | undefined {
    if (this.#bytes > MAX_MIB * 1024 * 1024) {
      return `has ${this.#bytes} bytes, and the limit is ${MAX_MIB} MiB. Send large content in parts`;
    }
    if (this.#outline.maxDepth > MAX_DEPTH) return `nests more than ${MAX_DEPTH} deep`;
    return this.#outline.values > MAX_VALUES ? `has more than ${MAX_VALUES} values` : undefined;
  }
}
