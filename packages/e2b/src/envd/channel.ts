import { Readable } from "node:stream";
import type { TerminalSize } from "@execenv/core";
import { failure } from "@execenv/core/adapter";
import type { Channel } from "@execenv/posix";
import { describe, requestFailure } from "../errors.ts";
import type { Envd, Launch } from "./envd.ts";
import { Input } from "./input.ts";
import type { ProcessEvent } from "./messages.ts";

export const MAX_SILENT_BEATS: number = 3;
/** Of death by a signal, envd gives only Go's word. These are the two that a terminal's shell does not catch. */
const TERMINAL_DEATHS: Readonly<Record<string, number>> = { "signal: hangup": 129, "signal: killed": 137 };

/** One process of envd: a stream of its events, and a request for each piece of input. */
export class ProcessChannel implements Channel {
  readonly stdin: Input = new Input((bytes) => this.#send(bytes));
  readonly stdout: Readable = new Readable({ read: () => this.#wake(this.stdout) });
  readonly stderr: Readable = new Readable({ read: () => this.#wake(this.stderr) });
  readonly exited: Promise<number | undefined>;
  /** Rejects with what the request failed of, if the process was not seen to start. */
  readonly started: Promise<void>;
  /** Resolves when the stream is over, and says whether the process was seen to end. */
  readonly over: Promise<boolean>;
  readonly #envd: Envd;
  readonly #hasTerminal: boolean;
  readonly #requests: AbortController = new AbortController();
  readonly #exit: Deferred<number | undefined> = deferred();
  readonly #start: Deferred<void> = deferred();
  #waiting: { for: Readable; resume(): void } | undefined;
  #pid: number = 0;
  /** Counted, not timed, so that a blocked event loop costs one beat at most. */
  #silentBeats: number = 0;

  constructor(envd: Envd, launch: Launch) {
    this.#envd = envd;
    this.#hasTerminal = launch.pty !== undefined;
    this.exited = this.#exit.promise;
    this.started = this.#start.promise;
    this.over = this.#follow(launch);
  }

  async resize(size: TerminalSize): Promise<void> {
    await this.#envd.resize(this.#pid, size, this.#requests.signal).catch((error: unknown) => {
      throw requestFailure("resize a terminal", this.#envd.url, error);
    });
  }

  close(): void {
    this.#requests.abort(new Error("it was closed"));
    this.#waiting?.resume();
    for (const stream of [this.stdin, this.stdout, this.stderr]) stream.destroy();
  }

  async #follow(launch: Launch): Promise<boolean> {
    const heartbeat = setInterval(() => this.#beat(launch.keepAliveSeconds), launch.keepAliveSeconds * 1000).unref();
    let end: ProcessEvent["end"];
    try {
      for await (const { start, data, ...event } of this.#envd.start(launch, this.#requests.signal)) {
        this.#silentBeats = 0;
        if (start) this.#begin(start.pid);
        if (data?.stdout) await this.#pass(this.stdout, data.stdout);
        if (data?.pty) await this.#pass(this.stdout, data.pty);
        if (data?.stderr) await this.#pass(this.stderr, data.stderr);
        end ??= event.end;
      }
      if (!end) throw new Error("the stream ended before the process");
    } catch (error) {
      if (!end) this.#lose(error);
    }
    clearInterval(heartbeat);
    const death = this.#hasTerminal ? TERMINAL_DEATHS[end?.status ?? ""] : undefined;
    this.#exit.resolve(end?.exited ? (end.exitCode ?? 0) : death);
    for (const stream of [this.stdout, this.stderr]) stream.push(null);
    return end !== undefined;
  }

  #begin(pid: number): void {
    this.#pid = pid;
    this.#start.resolve();
  }

  #pass(stream: Readable, base64: string): Promise<void> | undefined {
    if (stream.push(Buffer.from(base64, "base64")) || stream.destroyed) return undefined;
    return new Promise((resume) => (this.#waiting = { for: stream, resume }));
  }

  #wake(stream: Readable): void {
    if (this.#waiting?.for !== stream) return;
    this.#waiting.resume();
    this.#waiting = undefined;
  }

  #beat(seconds: number): void {
    // A stream that is not being read shows no sign of life.
    if (this.#waiting) this.#silentBeats = 0;
    if (++this.#silentBeats <= MAX_SILENT_BEATS) return;
    this.#requests.abort(new Error(`silent for ${MAX_SILENT_BEATS * seconds} s`));
  }

  async #send(bytes: Buffer): Promise<void> {
    try {
      await this.#envd[this.#hasTerminal ? "sendKeys" : "sendInput"](this.#pid, bytes, this.#requests.signal);
    } catch (error) {
      // It may have arrived, so it is never sent again. The stream stays, for the last words of a shell that has died.
      this.#lose(error);
      throw error;
    }
  }

  #lose(thrown: unknown): void {
    const error: unknown = this.#requests.signal.reason ?? thrown;
    const closedByUs = this.stdout.destroyed;
    if (!closedByUs) this.#envd.dropIdleConnections();
    const message = `The connection to the E2B sandbox was lost (${describe(error)}). The next call reconnects.`;
    this.#start.reject(error);
    this.#exit.reject(failure("transport_lost", message));
  }
}

interface Deferred<T> {
  promise: Promise<T>;
  resolve(value: T): void;
  reject(error: unknown): void;
}

function deferred<T>(): Deferred<T> {
  let settlers: Omit<Deferred<T>, "promise"> = { resolve() {}, reject() {} };
  const promise = new Promise<T>((resolve, reject) => (settlers = { resolve, reject }));
  promise.catch(() => {});
  return { promise, ...settlers };
}
