import { Readable, Writable } from "node:stream";
import type { TerminalSize } from "@execenv/core";
import { untilAborted } from "@execenv/core/adapter";
import type { Channel } from "@execenv/posix";
import { lacksProgram } from "@execenv/posix/sandbox";
import type { WebSocket } from "ws";
import { parseStatus } from "../cluster/error-response.ts";
import { Heartbeat, type HeartbeatOptions } from "./heartbeat.ts";

const V5 = "v5.channel.k8s.io";
export const PROTOCOLS: readonly string[] = [V5, "v4.channel.k8s.io"];
/** The exit code that a shell gives for "command not found". */
export const COMMAND_NOT_FOUND = 127;

/** The stream number, which is the first byte of each WebSocket message. */
const STREAM = { stdin: 0, stdout: 1, stderr: 2, status: 3, resize: 4, close: 255 } as const;
/** Keep frames small: the server buffers a whole message before forwarding it, and disconnects at one over 32 MiB. */
const MAX_FRAME_BYTES = 32 * 1024 - 1;
const BUFFERED_BYTES = 256 * 1024;

/** A channel over the WebSocket of one exec. */
export class ExecChannel implements Channel {
  readonly stdin: Writable;
  readonly stdout: Readable = this.#output();
  readonly stderr: Readable = this.#output();
  readonly exited: Promise<number | undefined>;
  readonly #socket: WebSocket;
  readonly #heartbeat: Heartbeat;
  /** The output streams whose buffers are full. The socket is paused while there is any. */
  readonly #full: Set<Readable> = new Set();
  #hasPrinted: boolean = false;
  #pendingProbe: Promise<void> | undefined;
  #settle: ((outcome: number | Error | undefined) => void) | undefined;

  constructor(socket: WebSocket, heartbeat: HeartbeatOptions) {
    this.#socket = socket;
    const onStall = (): void => this.#end(new Error("the cluster stopped answering pings"));
    this.#heartbeat = new Heartbeat(socket, heartbeat, onStall);
    this.exited = new Promise((resolve, reject) => {
      this.#settle = (outcome) => (outcome instanceof Error ? reject(outcome) : resolve(outcome));
    });
    this.exited.catch(() => {});
    this.stdin = new Writable({
      write: (chunk: Buffer, _encoding, done) => this.#send(chunk, done),
      // Before v5, stdin can only be ended by closing the connection, which would lose the output and the exit status.
      final: (done) => (socket.protocol === V5 ? socket.send(Buffer.of(STREAM.close, STREAM.stdin), done) : done()),
    });
    this.stdin.on("error", () => {});
    socket.on("message", (message: Buffer) => this.#receive(message));
    socket.on("error", (error) => this.#end(error));
    socket.on("close", () => this.#end(undefined));
  }

  resize({ cols, rows }: TerminalSize): void {
    const size = Buffer.from(JSON.stringify({ Width: cols, Height: rows }));
    this.#socket.send(Buffer.concat([Buffer.of(STREAM.resize), size]));
  }

  /**
   * Pings the server to test the connection. The socket stays open, even after `close`, until the ping is answered or
   * times out, because a stall here tells the transport that its other connections have stalled too.
   */
  probe(abortSignal: AbortSignal): void {
    const result = this.#heartbeat.probe();
    this.#pendingProbe = result && untilAborted(result, abortSignal).catch(() => {});
  }

  close(): void {
    this.#end(undefined);
    this.stdout.destroy();
    this.stderr.destroy();
  }

  #output(): Readable {
    const stream = new Readable({
      highWaterMark: BUFFERED_BYTES,
      read: () => {
        if (this.#full.delete(stream) && this.#full.size === 0) this.#socket.resume();
      },
    });
    return stream;
  }

  /** Calls `done` when the socket has taken all of `chunk`. */
  #send(chunk: Buffer, done: (error?: Error) => void): void {
    const batch = chunk.subarray(0, 8 * MAX_FRAME_BYTES);
    const next = (error?: Error): void =>
      error || batch.length === chunk.length ? done(error) : this.#send(chunk.subarray(batch.length), done);
    if (batch.length === 0) done();
    for (let start = 0; start < batch.length; start += MAX_FRAME_BYTES) {
      const part = batch.subarray(start, start + MAX_FRAME_BYTES);
      const frame = Buffer.allocUnsafe(part.length + 1);
      frame[0] = STREAM.stdin;
      part.copy(frame, 1);
      this.#socket.send(frame, start + part.length === batch.length ? next : undefined);
    }
    this.#heartbeat.recordSent(batch.length);
  }

  #receive(message: Buffer): void {
    if (message.length < 2 || !this.#settle) return;
    const content = message.subarray(1);
    if (message[0] === STREAM.status) return this.#receiveStatus(content.toString());
    if (message[0] !== STREAM.stdout && message[0] !== STREAM.stderr) return;
    this.#hasPrinted = true;
    const stream = message[0] === STREAM.stdout ? this.stdout : this.stderr;
    if (stream.push(content)) return;
    this.#full.add(stream);
    this.#socket.pause();
  }

  #receiveStatus(json: string): void {
    const { status, message = "the exec failed", details } = parseStatus(json) ?? { message: json };
    const exitCode = details?.causes?.find(({ reason }) => reason === "ExitCode")?.message ?? "";
    // The API server also reports "Success" when it has lost the node's status. Every program that we start prints
    // something, so a success without output is treated as a lost channel.
    if (status === "Success") return this.#end(this.#hasPrinted ? 0 : undefined);
    if (/^\d+$/.test(exitCode)) return this.#end(Number(exitCode));
    if (!lacksProgram(message)) return this.#end(new Error(message));
    this.stderr.push(message);
    this.#end(COMMAND_NOT_FOUND);
  }

  #end(outcome: number | Error | undefined): void {
    if (!this.#settle) return;
    this.#settle(outcome);
    this.#settle = undefined;
    this.stdout.push(null);
    this.stderr.push(null);
    this.stdin.destroy();
    // Terminate without a closing handshake, which could queue forever behind input that the program does not read.
    if (this.#pendingProbe) void this.#pendingProbe.then(() => this.#socket.terminate());
    else this.#socket.terminate();
  }
}
