import type { Socket } from "node:net";
import { EnvError } from "@execenv/core";
import { errorCode, MAX_TIMER_MS, messageOf } from "@execenv/core/adapter";
import type { WebSocket } from "ws";
import { connectionLost, fromWire, protocolError, toWire } from "../errors.ts";
import { decodeFrame, encodeFrame, type Frame, MAX_FRAME_BYTES } from "./frames.ts";

export const DEFAULT_KEEP_ALIVE_MS: number = 10_000;
/** How many keep-alive intervals may pass without any data before a connection counts as lost. */
export const MAX_SILENT_INTERVALS: number = 3;
const CONGESTED_BYTES = 256 * 1024;
/** Calls wait while the socket is congested, so only a peer that sends but never reads can reach this limit. */
const MAX_UNSENT_BYTES = 128 * 1024 * 1024;
/** The limit on frames that arrive while no listener is set. Each counts as at least 1 KiB. */
const MAX_BUFFERED_BYTES = 16 * MAX_FRAME_BYTES;
const CLOSE_TIMEOUT_MS = 1000;

/** Sends and receives frames on one WebSocket. When it ends, it sends the reason in a goodbye frame if it can. */
export class PeerSocket {
  /** Resolves to the reason as soon as no more frames are sent or received. */
  readonly ended: Promise<EnvError>;
  /** Resolves when the underlying socket has closed too. */
  readonly closed: Promise<void>;
  readonly #webSocket: WebSocket;
  readonly #socket: Socket;
  readonly #drainWaiters: Set<() => void> = new Set();
  #buffered: Frame[] = [];
  #bufferedBytes: number = 0;
  #listener: ((frame: Frame) => void) | undefined;
  #resolveEnded: (reason: EnvError) => void = () => {};
  #endReason: EnvError | undefined;
  #heartbeat: NodeJS.Timeout | undefined;

  constructor(webSocket: WebSocket, socket: Socket) {
    this.#webSocket = webSocket;
    this.#socket = socket;
    this.ended = new Promise((resolve) => (this.#resolveEnded = resolve));
    this.closed = new Promise((resolve) => webSocket.once("close", () => resolve()));
    webSocket.on("message", (message: Buffer, isBinary) => this.#receive(message, isBinary));
    webSocket.on("error", (error) => {
      const isBadMessage = errorCode(error).startsWith("WS_");
      this.close(isBadMessage ? protocolError(`a bad message (${error.message})`) : connectionLost(error.message));
    });
    webSocket.on("close", () => this.#end(connectionLost("the other side closed it")));
    socket.on("drain", () => this.#resumeWaiters());
  }

  /** Why the connection ended, or `undefined` while it is open. */
  get endReason(): EnvError | undefined {
    return this.#endReason;
  }

  get congested(): boolean {
    // `writableNeedDrain` is required: below its high-water mark, a socket would never emit "drain".
    return this.#socket.writableNeedDrain && this.#socket.writableLength > CONGESTED_BYTES;
  }

  /** Passes all frames except goodbyes to `listener`, buffered ones first. If it throws, the connection closes. */
  listen(listener: (frame: Frame) => void): void {
    this.#listener = listener;
    while (this.#listener === listener && this.#buffered.length > 0) this.#deliver(this.#buffered.shift() as Frame);
  }

  sendGreeting(value: object): void {
    this.send({ type: "greeting", call: 0, value });
  }

  /** Waits for the next frame, which must be a greeting, and returns its value. */
  readGreeting(): Promise<unknown> {
    return new Promise((resolve, reject) => {
      void this.ended.then(reject);
      this.listen((frame) => {
        this.#listener = undefined;
        if (frame.type !== "greeting") throw protocolError(`"${frame.type}" in place of a greeting`);
        resolve(frame.value);
      });
    });
  }

  /** Sends a frame. Frames that are sent in the same tick are batched into one write. */
  send(frame: Frame): void {
    if (this.#endReason) return;
    if (this.#socket.writableCorked === 0) {
      this.#socket.cork();
      process.nextTick(() => this.flush());
    }
    this.#webSocket.send(encodeFrame(frame));
    if (this.#socket.writableLength > MAX_UNSENT_BYTES) this.destroy(connectionLost("the other side does not read"));
  }

  flush(): void {
    this.#socket.uncork();
  }

  /** Calls `resume` when the socket is no longer congested. Waiters are resumed in order of arrival. */
  onceDrained(resume: () => void): void {
    this.#drainWaiters.add(resume);
  }

  /** Pings the peer, and disconnects after `limit` intervals without data. A stall of this process counts as one. */
  startKeepAlive(intervalMs: number, limit: number = MAX_SILENT_INTERVALS): void {
    let bytesRead = this.#socket.bytesRead;
    let silentIntervals = 0;
    const onInterval = (): void => {
      silentIntervals = this.#socket.bytesRead === bytesRead ? silentIntervals + 1 : 0;
      bytesRead = this.#socket.bytesRead;
      if (silentIntervals < limit) return this.#webSocket.ping();
      this.destroy(connectionLost(`the other side was silent for ${limit * intervalMs} ms`));
    };
    if (!this.#endReason) this.#heartbeat = setInterval(onInterval, Math.min(intervalMs, MAX_TIMER_MS)).unref();
  }

  /** Sends a goodbye frame and closes. The socket is destroyed if the peer does not complete the close in time. */
  close(reason: EnvError): void {
    if (this.#endReason) return;
    this.#webSocket.send(encodeFrame({ type: "goodbye", call: 0, value: toWire(reason) }));
    this.#closeWebSocket(reason);
  }

  #closeWebSocket(reason: EnvError): void {
    this.#end(reason);
    this.#webSocket.close(1000, reason.code);
    const timer = setTimeout(() => this.#webSocket.terminate(), CLOSE_TIMEOUT_MS);
    void this.closed.then(() => clearTimeout(timer));
  }

  /** Destroys the socket at once, and drops unsent data. */
  destroy(reason: EnvError): void {
    this.#end(reason);
    this.#webSocket.terminate();
  }

  #end(reason: EnvError): void {
    this.#endReason ??= reason;
    this.#buffered = [];
    this.#drainWaiters.clear();
    clearInterval(this.#heartbeat);
    this.#resolveEnded(reason);
  }

  #receive(message: Buffer, isBinary: boolean): void {
    if (this.#endReason) return;
    this.#closeOnError(() => {
      if (!isBinary) throw protocolError("a text message");
      const frame = decodeFrame(message);
      if (frame.type === "goodbye") return this.#closeWebSocket(fromWire(frame.value));
      if (this.#listener) return this.#listener(frame);
      this.#bufferedBytes += Math.max(message.length, 1024);
      if (this.#bufferedBytes > MAX_BUFFERED_BYTES) throw protocolError("frames before their turn");
      this.#buffered.push(frame);
    });
  }

  #deliver(frame: Frame): void {
    this.#closeOnError(() => this.#listener?.(frame));
  }

  #closeOnError(step: () => void): void {
    try {
      step();
    } catch (thrown) {
      this.close(thrown instanceof EnvError ? thrown : connectionLost(messageOf(thrown)));
    }
  }

  #resumeWaiters(): void {
    for (const resume of this.#drainWaiters) {
      if (this.congested) return;
      this.#drainWaiters.delete(resume);
      resume();
    }
  }
}
