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
import { type ErrorReply, IncomingLine } from "./incoming-line.ts";

/** The stream errors that mean the client has disconnected. */
const DISCONNECT_CODES = ["EPIPE", "ECONNRESET"];
/** How long closing waits for the last replies to be written, in case the client has stopped reading. */
const FLUSH_TIMEOUT_MS = 1000;
const INPUT_ENDED = "The server's input ended, so the request was stopped. Keep stdin open until each reply has come.";

/**
 * MCP's stdio transport: one JSON message per line. The SDK's transport drops a bad line without a reply, and
 * disconnects on a long one. This transport answers every request, with an error if needed, and keeps serving.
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
  #resolveClosed: (failure: EnvError | undefined) => void = () => {};
  #isClosed = false;

  constructor(input: Readable, output: Writable, maxReplyBytes: number) {
    this.#input = input;
    this.#output = output;
    this.#maxReplyBytes = maxReplyBytes;
    this.closed = new Promise((resolve) => (this.#resolveClosed = resolve));
  }

  async start(): Promise<void> {
    // The error listeners are never removed, because an unhandled stream error would crash the process.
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
    return this.#sendError({ id, code: ProtocolErrorCode.InternalError, message: text });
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
      // Apply backpressure, so that error replies do not pile up in memory while the client is not reading.
      if (this.#endLine() === "refused" && this.#output.writableNeedDrain) this.#pauseUntilWritten();
    }
    this.#line.add(chunk.subarray(start));
  };

  #endLine(): "refused" | undefined {
    const { message, errorReply } = this.#line.finish();
    this.#line = new IncomingLine();
    if (errorReply) void this.#sendError(errorReply);
    if (!message) return errorReply && "refused";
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

  /** Handles the end of stdin, which is how a client disconnects. */
  readonly #endInput = (): void => {
    this.#input.off("end", this.#endInput).off("close", this.#endInput);
    this.#endLine();
    // Yield to the event loop once, so that requests that need no I/O, such as `initialize`, get their replies.
    void setImmediate().then(() => {
      for (const id of this.#unanswered) {
        void this.#sendError({ id, code: ProtocolErrorCode.InternalError, message: INPUT_ENDED });
      }
      this.#shutDown(undefined);
    });
  };

  #sendError({ id, code, message }: ErrorReply): Promise<void> {
    const reply = serializeMessage({ jsonrpc: "2.0", id, error: { code, message } });
    // The ID alone can exceed the reply limit. In that case, reply without it.
    const fits = id === undefined || Buffer.byteLength(reply) <= this.#maxReplyBytes;
    return fits ? this.#write(reply) : this.#sendError({ id: undefined, code, message });
  }

  /** Never rejects. A write failure closes the transport. */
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
    const isDisconnect = DISCONNECT_CODES.includes(errorCode(cause));
    this.#shutDown(isDisconnect ? undefined : new EnvError("unknown", message, { cause }));
  }

  #shutDown(failure: EnvError | undefined): void {
    if (this.#isClosed) return;
    this.#isClosed = true;
    this.#input.off("data", this.#receive).off("end", this.#endInput).off("close", this.#endInput).pause();
    this.onclose?.();
    void settledWithin(this.#lastWrite, FLUSH_TIMEOUT_MS).then(() => this.#resolveClosed(failure));
  }
}
