import type { Socket } from "node:net";
import { EnvError } from "@execenv/core";
import { errorCode, MAX_TIMER_MS, messageOf } from "@execenv/core/adapter";
import type { WebSocket } from "ws";
import { fromWire, linkLost, toWire, violation } from "../errors.ts";
import { decodeFrame, encodeFrame, type Frame, MAX_FRAME_BYTES } from "./frames.ts";

export const DEFAULT_KEEP_ALIVE_MS: number = 10_000;
export const SILENT_BEATS: number = 3;
const CONGESTED_BYTES = 256 * 1024;
/** Calls wait while the socket is congested, so only a peer that sends without reading gets this far. */
const MAX_UNSENT_BYTES = 128 * 1024 * 1024;
/** Of frames that no one is listening to yet. Each counts as a KiB at least. */
const MAX_EARLY_BYTES = 16 * MAX_FRAME_BYTES;
const CLOSING_MS = 1000;

/** One WebSocket, as frames. It ends once, with a reason, which the peer is told if it can still hear. */
export class Wire {
  /** Resolves as soon as nothing more is sent or heard. */
  readonly ended: Promise<EnvError>;
  /** Resolves when the socket is gone too. */
  readonly closed: Promise<void>;
  readonly #webSocket: WebSocket;
  readonly #socket: Socket;
  readonly #waitingForRoom: Set<() => void> = new Set();
  #early: Frame[] = [];
  #earlyBytes: number = 0;
  #listener: ((frame: Frame) => void) | undefined;
  #announceEnd: (reason: EnvError) => void = () => {};
  #reason: EnvError | undefined;
  #heartbeat: NodeJS.Timeout | undefined;

  constructor(webSocket: WebSocket, socket: Socket) {
    this.#webSocket = webSocket;
    this.#socket = socket;
    this.ended = new Promise((resolve) => (this.#announceEnd = resolve));
    this.closed = new Promise((resolve) => webSocket.once("close", () => resolve()));
    webSocket.on("message", (message: Buffer, isBinary) => this.#receive(message, isBinary));
    webSocket.on("error", (error) =>
      this.close(
        errorCode(error).startsWith("WS_") ? violation(`a bad message (${error.message})`) : linkLost(error.message),
      ),
    );
    webSocket.on("close", () => this.#end(linkLost("the other side closed it")));
    socket.on("drain", () => this.#shareRoom());
  }

  /** Why it has ended. */
  get reason(): EnvError | undefined {
    return this.#reason;
  }

  get congested(): boolean {
    // Below its server's high-water mark, a socket would never say that it has drained.
    return this.#socket.writableNeedDrain && this.#socket.writableLength > CONGESTED_BYTES;
  }

  /** Hands over every frame but a goodbye, those that came early first. If `listener` throws, the wire ends. */
  listen(listener: (frame: Frame) => void): void {
    this.#listener = listener;
    while (this.#listener === listener && this.#early.length > 0) this.#deliver(this.#early.shift() as Frame);
  }

  greet(value: object): void {
    this.send({ type: "greeting", call: 0, value });
  }

  /** The next frame, which must be a greeting. */
  greeting(): Promise<unknown> {
    return new Promise((resolve, reject) => {
      void this.ended.then(reject);
      this.listen((frame) => {
        this.#listener = undefined;
        if (frame.type !== "greeting") throw violation(`"${frame.type}" in place of a greeting`);
        resolve(frame.value);
      });
    });
  }

  /** The frames of one turn of the event loop leave together. */
  send(frame: Frame): void {
    if (this.#reason) return;
    if (this.#socket.writableCorked === 0) {
      this.#socket.cork();
      process.nextTick(() => this.flush());
    }
    this.#webSocket.send(encodeFrame(frame));
    if (this.#socket.writableLength > MAX_UNSENT_BYTES) this.cut(linkLost("the other side does not read"));
  }

  flush(): void {
    this.#socket.uncork();
  }

  /** Calls `resume` once the wire is not congested. Those who wait take turns. */
  whenRoom(resume: () => void): void {
    this.#waitingForRoom.add(resume);
  }

  /** Pings, and ends the wire after so many silent beats. They are counted, so a blocked event loop costs one at most. */
  watch(beatMs: number, limit: number = SILENT_BEATS): void {
    let heard = this.#socket.bytesRead;
    let silent = 0;
    const beat = (): void => {
      silent = this.#socket.bytesRead === heard ? silent + 1 : 0;
      heard = this.#socket.bytesRead;
      if (silent < limit) return this.#webSocket.ping();
      this.cut(linkLost(`the other side was silent for ${limit * beatMs} ms`));
    };
    if (!this.#reason) this.#heartbeat = setInterval(beat, Math.min(beatMs, MAX_TIMER_MS)).unref();
  }

  /** Says goodbye. A peer that does not answer is cut off. */
  close(reason: EnvError): void {
    if (this.#reason) return;
    this.#webSocket.send(encodeFrame({ type: "goodbye", call: 0, value: toWire(reason) }));
    this.#leave(reason);
  }

  #leave(reason: EnvError): void {
    this.#end(reason);
    this.#webSocket.close(1000, reason.code);
    const timer = setTimeout(() => this.#webSocket.terminate(), CLOSING_MS);
    void this.closed.then(() => clearTimeout(timer));
  }

  /** Ends it at once, and drops what is unsent. */
  cut(reason: EnvError): void {
    this.#end(reason);
    this.#webSocket.terminate();
  }

  #end(reason: EnvError): void {
    this.#reason ??= reason;
    this.#early = [];
    this.#waitingForRoom.clear();
    clearInterval(this.#heartbeat);
    this.#announceEnd(reason);
  }

  #receive(message: Buffer, isBinary: boolean): void {
    if (this.#reason) return;
    this.#guarded(() => {
      if (!isBinary) throw violation("a text message");
      const frame = decodeFrame(message);
      if (frame.type === "goodbye") return this.#leave(fromWire(frame.value));
      if (this.#listener) return this.#listener(frame);
      this.#earlyBytes += Math.max(message.length, 1024);
      if (this.#earlyBytes > MAX_EARLY_BYTES) throw violation("frames before their turn");
      this.#early.push(frame);
    });
  }

  #deliver(frame: Frame): void {
    this.#guarded(() => this.#listener?.(frame));
  }

  #guarded(step: () => void): void {
    try {
      step();
    } catch (thrown) {
      this.close(thrown instanceof EnvError ? thrown : linkLost(messageOf(thrown)));
    }
  }

  #shareRoom(): void {
    for (const resume of this.#waitingForRoom) {
      if (this.congested) return;
      this.#waitingForRoom.delete(resume);
      resume();
    }
  }
}
