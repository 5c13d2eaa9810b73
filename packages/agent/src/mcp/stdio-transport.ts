import type { Readable, Writable } from "node:stream";
import { setImmediate } from "node:timers/promises";
import { EnvError } from "@execenv/core";
import { errorCode, messageOf, settledWithin } from "@execenv/core/adapter";
import {
  type JSONRPCMessage,
  ProtocolErrorCode,
  type RequestId,
  serializeMessage,
  type Transport,
} from "@modelcontextprotocol/server";
import { LF } from "../files/line-ends.ts";
import { IncomingLine, type Refusal } from "./incoming-line.ts";

/** How a stream fails when the client has gone. */
const CLIENT_GONE = ["EPIPE", "ECONNRESET"];
/** How long the last replies may wait for a client that does not read. */
const LAST_WRITE_MS = 1000;
const INPUT_ENDED = "The server's input ended, so the request was stopped. Keep stdin open until each reply has come.";

/**
 * MCP's stdio transport: one JSON message a line. The SDK's own drops a bad line without a reply, and ends the
 * connection at a long one. This one answers every request, with an error if need be, and serves on.
 */
export class StdioTransport implements Transport {
  onmessage?: Transport["onmessage"];
  onclose?: Transport["onclose"];
  /** Resolves when the transport has closed, with the error if a stream has failed. */
  readonly closed: Promise<EnvError | undefined>;
  readonly #input: Readable;
  readonly #output: Writable;
  readonly #maxReplyBytes: number;
  readonly #unanswered = new Set<RequestId>();
  #line = new IncomingLine();
  #lastWrite: Promise<void> = Promise.resolve();
  #announceClose: (failure: EnvError | undefined) => void = () => {};
  #isClosed = false;

  constructor(input: Readable, output: Writable, maxReplyBytes: number) {
    this.#input = input;
    this.#output = output;
    this.#maxReplyBytes = maxReplyBytes;
    this.closed = new Promise((resolve) => (this.#announceClose = resolve));
  }

  async start(): Promise<void> {
    // These stay after the close, since an error that nobody listens for would end the process.
    this.#input.on("error", (error) => this.#fail("read stdin", error));
    this.#output.on("error", (error) => this.#fail("write to stdout", error));
    this.#input.on("data", this.#receive).on("end", this.#endInput).on("close", this.#endInput).resume();
    if (this.#input.readableEnded || this.#input.destroyed) this.#endInput();
  }

  send(message: JSONRPCMessage): Promise<void> {
    const line = Buffer.from(serializeMessage(message));
    const id = "method" in message ? undefined : message.id;
    if (id !== undefined) this.#unanswered.delete(id);
    if (line.length <= this.#maxReplyBytes) return this.#write(line);
    const sizes = `its reply has ${line.length} bytes, and the limit is ${this.#maxReplyBytes}`;
    const text = `The request was handled, but ${sizes}. Ask for less at a time.`;
    return this.#refuse({ id, code: ProtocolErrorCode.InternalError, message: text });
  }

  async close(): Promise<void> {
    this.#shutDown(undefined);
  }

  readonly #receive = (data: Buffer | string): void => {
    const chunk = typeof data === "string" ? Buffer.from(data) : data;
    let start = 0;
    for (let end = chunk.indexOf(LF); end >= 0; end = chunk.indexOf(LF, start)) {
      this.#line.add(chunk.subarray(start, end));
      start = end + 1;
      // Replies to bad lines must not pile up in memory while the client does not read them.
      if (this.#endLine() === "refused" && this.#output.writableNeedDrain) this.#pauseUntilWritten();
    }
    this.#line.add(chunk.subarray(start));
  };

  #endLine(): "refused" | undefined {
    const { message, refusal } = this.#line.finish();
    this.#line = new IncomingLine();
    if (refusal) void this.#refuse(refusal);
    if (!message) return refusal && "refused";
    if ("method" in message && "id" in message) this.#unanswered.add(message.id);
    else if ("method" in message && message.method === "notifications/cancelled") {
      this.#unanswered.delete(message.params?.requestId as RequestId);
    }
    this.onmessage?.(message);
    return undefined;
  }

  #pauseUntilWritten(): void {
    if (this.#input.isPaused()) return;
    this.#input.pause();
    this.#output.once("drain", () => this.#isClosed || this.#input.resume());
  }

  /** The end of the input is how a client says that it is leaving. */
  readonly #endInput = (): void => {
    this.#input.off("end", this.#endInput).off("close", this.#endInput);
    this.#endLine();
    // Requests that need no I/O, such as `initialize`, are answered first.
    void setImmediate().then(() => {
      for (const id of this.#unanswered) {
        void this.#refuse({ id, code: ProtocolErrorCode.InternalError, message: INPUT_ENDED });
      }
      this.#shutDown(undefined);
    });
  };

  #refuse({ id, code, message }: Refusal): Promise<void> {
    const reply = serializeMessage({ jsonrpc: "2.0", id, error: { code, message } });
    // An id alone can be too long.
    const fits = id === undefined || Buffer.byteLength(reply) <= this.#maxReplyBytes;
    return fits ? this.#write(reply) : this.#refuse({ id: undefined, code, message });
  }

  /** It never rejects. A failure closes the transport. */
  #write(line: Uint8Array | string): Promise<void> {
    if (this.#isClosed) return Promise.resolve();
    this.#lastWrite = new Promise((resolve) =>
      this.#output.write(line, (error) => {
        if (error) this.#fail("write to stdout", error);
        resolve();
      }),
    );
    return this.#lastWrite;
  }

  #fail(action: string, cause: unknown): void {
    const message = `The MCP server has stopped, since it cannot ${action}: ${messageOf(cause)}`;
    this.#shutDown(CLIENT_GONE.includes(errorCode(cause)) ? undefined : new EnvError("unknown", message, { cause }));
  }

  #shutDown(failure: EnvError | undefined): void {
    if (this.#isClosed) return;
    this.#isClosed = true;
    this.#input.off("data", this.#receive).off("end", this.#endInput).off("close", this.#endInput).pause();
    this.onclose?.();
    void settledWithin(this.#lastWrite, LAST_WRITE_MS).then(() => this.#announceClose(failure));
  }
}
