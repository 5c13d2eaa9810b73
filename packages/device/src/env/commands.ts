import { randomUUID } from "node:crypto";
import type { CommandBackend, CommandListener, CommandRequest, StartedCommand, TerminalSize } from "@execenv/core";
import { onAbort, rules } from "@execenv/core/adapter";
import { violation } from "../errors.ts";
import type { OutgoingCall } from "../protocol/call.ts";
import type { CommandNews } from "../protocol/methods.ts";
import { readValue } from "../protocol/values.ts";
import { nameRule, parse, shape } from "../rules.ts";
import type { Connection } from "./connection.ts";
import { remoteJob } from "./jobs.ts";

type Exit = Awaited<StartedCommand["finished"]>;

const newsRule = shape({ event: nameRule });
const exitRule = shape<Exit>({ exitCode: rules.integer(0, 255), outputOpen: rules.boolean });

export function createCommandBackend(connection: Connection, hasTerminals: boolean): CommandBackend {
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
    signalAll: (signal) => connection.ask("env.signal", { signal }, rules.boolean),
    prepareBackground: (request) => remoteJob(connection, request),
  };
}

/** One call carries its input, output and news. Signals go as calls of their own, so that no backlog delays them. */
class RemoteCommand implements StartedCommand {
  readonly finished: Promise<Exit>;
  readonly #connection: Connection;
  readonly #id: string;
  readonly #call: OutgoingCall;
  /** Resolves when the command can be signalled, or its call is over. */
  readonly #known: Promise<unknown>;
  #written: number = 0;
  #announceStart: () => void = () => {};
  #pause: { over: Promise<void>; end(): void } | undefined;

  constructor(
    connection: Connection,
    id: string,
    call: OutgoingCall,
    listener: CommandListener,
    withdrawal: AbortSignal,
  ) {
    this.#connection = connection;
    this.#id = id;
    this.#call = call;
    // Until the news of its start, only a cancel can reach it. The device then ends it, or never starts it.
    const keep = onAbort(withdrawal, () => call.cancel());
    this.#known = new Promise<void>((resolve) => {
      this.#announceStart = () => {
        keep();
        if (!call.isStopped) resolve();
      };
      void call.closed.then(() => resolve());
    });
    this.finished = this.#follow(listener).finally(() => call.abandon());
  }

  readonly signal = async (signal: string): Promise<boolean> => {
    await this.#known;
    return this.#connection.ask("command.signal", { id: this.#id, signal, afterInput: this.#written }, rules.boolean);
  };

  async resizeTerminal(size: TerminalSize): Promise<void> {
    await this.#known;
    await this.#connection.tell("command.resize", { id: this.#id, size });
  }

  setPaused(paused: boolean): void {
    this.#pause?.end();
    let end = (): void => {};
    this.#pause = paused ? { over: new Promise((resolve) => (end = resolve)), end } : undefined;
  }

  detach(): void {
    this.setPaused(false);
    // Its own call tells of a lost link.
    this.#connection.tell("command.detach", { id: this.#id }).catch(() => {});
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

  async #follow(listener: CommandListener): Promise<Exit> {
    const call = this.#call;
    // What is left by then is a window at most.
    void call.closed.then(() => this.setPaused(false));
    for (let part = await call.read(); part; part = await call.read()) {
      if (part.channel === "bytes" || part.channel === "stderr") {
        listener.output(part.channel === "bytes" ? "stdout" : "stderr", part.bytes);
        if (!call.isStopped) await this.#pause?.over;
        continue;
      }
      const news = await readValue<CommandNews>(call, newsRule, part);
      if (news.event === "started") this.#announceStart();
      else if (news.event === "exited") listener.exited();
      else if (news.event === "finished") return parse(news, exitRule);
    }
    throw (await call.closed) ?? violation("no exit status");
  }
}
