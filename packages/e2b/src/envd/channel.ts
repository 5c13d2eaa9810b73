import { Readable } from "node:stream";
import type { TerminalSize } from "@execenv/core";
import { failure } from "@execenv/core/adapter";
import { type Deferred, deferred } from "@execenv/core/internal";
import type { Channel } from "@execenv/posix";
import { describe, requestFailure } from "../errors.ts";
import type { Envd, StartRequest } from "./envd.ts";
import { ProcessInput } from "./input.ts";
import type { ProcessEvent } from "./messages.ts";

export const MAX_SILENT_BEATS: number = 3;
/** envd reports a fatal signal only as text. These are the two signals that a terminal's shell does not catch. */
const TERMINAL_SIGNAL_EXIT_CODES: Readonly<Record<string, number>> = { "signal: hangup": 129, "signal: killed": 137 };

/** A channel to a process that envd runs. Output arrives on an event stream, and input is sent as requests. */
export class ProcessChannel implements Channel {
  readonly stdin: ProcessInput = new ProcessInput((bytes) => this.#send(bytes));
  readonly stdout: Readable = new Readable({ read: () => this.#resumeReading(this.stdout) });
  readonly stderr: Readable = new Readable({ read: () => this.#resumeReading(this.stderr) });
  readonly exited: Promise<number | undefined>;
  /** Resolves when envd confirms the start, and otherwise rejects with the request's error. */
  readonly started: Promise<void>;
  /** Resolves when the event stream ends: to true if the process has exited, and to false if it may still run. */
  readonly closed: Promise<boolean>;
  readonly #envd: Envd;
  readonly #hasTerminal: boolean;
  readonly #requests: AbortController = new AbortController();
  readonly #exit: Deferred<number | undefined> = deferred();
  readonly #start: Deferred<void> = deferred();
  /** Set while reading waits for room in a full output stream. */
  #blocked: { for: Readable; resume(): void } | undefined;
  #pid: number = 0;
  /** Ticks are counted instead of elapsed time, so that a blocked event loop counts as one missed interval at most. */
  #silentBeats: number = 0;

  constructor(envd: Envd, startRequest: StartRequest) {
    this.#envd = envd;
    this.#hasTerminal = startRequest.pty !== undefined;
    this.exited = this.#exit.promise;
    this.started = this.#start.promise;
    this.closed = this.#readEvents(startRequest);
  }

  async resize(size: TerminalSize): Promise<void> {
    await this.#envd.resize(this.#pid, size, this.#requests.signal).catch((error: unknown) => {
      throw requestFailure("resize a terminal", this.#envd.url, error);
    });
  }

  close(): void {
    this.#requests.abort(new Error("it was closed"));
    this.#blocked?.resume();
    for (const stream of [this.stdin, this.stdout, this.stderr]) stream.destroy();
  }

  async #readEvents(startRequest: StartRequest): Promise<boolean> {
    const { keepAliveSeconds } = startRequest;
    const heartbeat = setInterval(() => this.#beat(keepAliveSeconds), keepAliveSeconds * 1000).unref();
    let end: ProcessEvent["end"];
    try {
      for await (const { start, data, ...event } of this.#envd.start(startRequest, this.#requests.signal)) {
        this.#silentBeats = 0;
        if (start) {
          this.#pid = start.pid;
          this.#start.resolve();
        }
        if (data?.stdout) await this.#pushOutput(this.stdout, data.stdout);
        if (data?.pty) await this.#pushOutput(this.stdout, data.pty);
        if (data?.stderr) await this.#pushOutput(this.stderr, data.stderr);
        end ??= event.end;
      }
      if (!end) throw new Error("the stream ended before the process");
    } catch (error) {
      if (!end) this.#reportLoss(error);
    }
    clearInterval(heartbeat);
    const signalExitCode = this.#hasTerminal ? TERMINAL_SIGNAL_EXIT_CODES[end?.status ?? ""] : undefined;
    this.#exit.resolve(end?.exited ? (end.exitCode ?? 0) : signalExitCode);
    for (const stream of [this.stdout, this.stderr]) stream.push(null);
    return end !== undefined;
  }

  #pushOutput(stream: Readable, base64: string): Promise<void> | undefined {
    if (stream.push(Buffer.from(base64, "base64")) || stream.destroyed) return undefined;
    return new Promise((resume) => (this.#blocked = { for: stream, resume }));
  }

  #resumeReading(stream: Readable): void {
    if (this.#blocked?.for !== stream) return;
    this.#blocked.resume();
    this.#blocked = undefined;
  }

  #beat(seconds: number): void {
    // While back-pressure keeps the stream from being read, silence does not mean that the connection is dead.
    if (this.#blocked) this.#silentBeats = 0;
    if (++this.#silentBeats <= MAX_SILENT_BEATS) return;
    this.#requests.abort(new Error(`silent for ${MAX_SILENT_BEATS * seconds} s`));
  }

  async #send(bytes: Buffer): Promise<void> {
    try {
      await this.#envd.sendInput(this.#pid, bytes, this.#requests.signal, this.#hasTerminal);
    } catch (error) {
      // Never resend, since the input may have arrived. Keep the stream open for a dead shell's last output.
      this.#reportLoss(error);
      throw error;
    }
  }

  #reportLoss(thrown: unknown): void {
    const error: unknown = this.#requests.signal.reason ?? thrown;
    const closedByUs = this.stdout.destroyed;
    if (!closedByUs) this.#envd.dropIdleConnections();
    const message = `The connection to the E2B sandbox was lost (${describe(error)}). The next call reconnects.`;
    this.#start.reject(error);
    this.#exit.reject(failure("transport_lost", message));
  }
}
