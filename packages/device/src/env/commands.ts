import { randomUUID } from "node:crypto";
import type { CommandBackend, CommandListener, CommandRequest, StartedCommand, TerminalSize } from "@execenv/core";
import { onAbort, rules } from "@execenv/core/adapter";
import { protocolError } from "../errors.ts";
import type { OutgoingCall } from "../protocol/call.ts";
import { type CommandExit, commandEventRule, commandExitRule } from "../protocol/methods.ts";
import { readValue } from "../protocol/values.ts";
import { parse } from "../rules.ts";
import type { DeviceConnection } from "./connection.ts";
import { remoteJob } from "./jobs.ts";

export function createCommandBackend(connection: DeviceConnection, hasTerminals: boolean): CommandBackend {
  async function start(
    request: CommandRequest & { size?: TerminalSize },
    listener: CommandListener,
  ): Promise<StartedCommand> {
    const { command, cwd, env, stdin, mergeStderr, size, abortSignal } = request;
    const id = randomUUID();
    const slots = request.streaming ? undefined : connection.commandSlots;
    await slots?.take(abortSignal);
    const launch = { id, command, cwd, env, hasInput: stdin !== undefined, mergeStderr, size };
    const call = await connection.open("command.run", launch, abortSignal).catch((thrown: unknown) => {
      slots?.release();
      throw thrown;
    });
    void call.closed.then(() => slots?.release());
    if (typeof stdin === "object") void call.send("bytes", stdin).then(() => call.end());
    const started = new RemoteCommand(connection, id, call, listener, abortSignal);
    return size ? Object.assign(started, { resize: (next: TerminalSize) => started.resizeTerminal(next) }) : started;
  }

  return {
    start,
    startTerminal: hasTerminals ? start : undefined,
    signalAll: (signal) => connection.requestValue("env.signal", { signal }, rules.boolean),
    prepareBackground: (request) => remoteJob(connection, request),
  };
}

/** A command on the device. One call carries its I/O. Signals are separate calls, so queued data cannot delay them. */
class RemoteCommand implements StartedCommand {
  readonly finished: Promise<CommandExit>;
  readonly #connection: DeviceConnection;
  readonly #id: string;
  readonly #call: OutgoingCall;
  /** Resolves when the device has reported the command's start, so that it can be signalled, or when the call ends. */
  readonly #started: Promise<unknown>;
  /** How many bytes of input have been sent. */
  #written: number = 0;
  #onStarted: () => void = () => {};
  #pause: { over: Promise<void>; end(): void } | undefined;

  constructor(
    connection: DeviceConnection,
    id: string,
    call: OutgoingCall,
    listener: CommandListener,
    startAbortSignal: AbortSignal,
  ) {
    this.#connection = connection;
    this.#id = id;
    this.#call = call;
    // Until the start is reported, an abort cancels the call. The device then kills the command or never runs it.
    const stopListening = onAbort(startAbortSignal, () => call.cancel());
    this.#started = new Promise<void>((resolve) => {
      this.#onStarted = () => {
        stopListening();
        if (!call.isStopped) resolve();
      };
      void call.closed.then(() => resolve());
    });
    this.finished = this.#readUntilFinished(listener).finally(() => call.abandon());
  }

  readonly signal = async (signal: string): Promise<boolean> => {
    await this.#started;
    const request = { id: this.#id, signal, afterInput: this.#written };
    return this.#connection.requestValue("command.signal", request, rules.boolean);
  };

  async resizeTerminal(size: TerminalSize): Promise<void> {
    await this.#started;
    await this.#connection.request("command.resize", { id: this.#id, size });
  }

  setPaused(paused: boolean): void {
    this.#pause?.end();
    let end = (): void => {};
    this.#pause = paused ? { over: new Promise((resolve) => (end = resolve)), end } : undefined;
  }

  detach(): void {
    this.setPaused(false);
    // Errors can be ignored here: the command's own call reports a lost connection.
    this.#connection.request("command.detach", { id: this.#id }).catch(() => {});
  }

  abandon(): void {
    this.#call.abandon();
    this.setPaused(false);
  }

  async write(data: Uint8Array): Promise<void> {
    await this.#call.send("bytes", data);
    this.#written += data.length;
  }

  async closeStdin(): Promise<void> {
    this.#call.end();
  }

  async #readUntilFinished(listener: CommandListener): Promise<CommandExit> {
    const call = this.#call;
    // Once the call has closed, stop pausing: at most one flow-control window of output is still buffered.
    void call.closed.then(() => this.setPaused(false));
    for (let part = await call.read(); part; part = await call.read()) {
      if (part.channel === "bytes" || part.channel === "stderr") {
        listener.output(part.channel === "bytes" ? "stdout" : "stderr", part.bytes);
        if (!call.isStopped) await this.#pause?.over;
        continue;
      }
      const status = await readValue(call, commandEventRule, part);
      if (status.event === "started") this.#onStarted();
      else if (status.event === "exited") listener.exited();
      else if (status.event === "finished") return parse(status, commandExitRule);
    }
    throw (await call.closed) ?? protocolError("no exit status");
  }
}
