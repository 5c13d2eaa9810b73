import { abortedError, throwIfAborted, untilAborted } from "../abort.ts";
import type { StartedCommand } from "../contract/command-backend.ts";
import type { ExecResult } from "../contract/results.ts";
import type {
  Command,
  CommandEvent,
  ExecStreamOptions,
  KillOptions,
  RunningCommand,
  TerminalSize,
} from "../contract/shell.ts";
import { toExecutionError, tryTask } from "../convert-errors.ts";
import { checkArgument, checkCallOptions, invalid } from "../options/check.ts";
import { rules } from "../options/rules.ts";
import { Slots } from "../slots.ts";
import { bareSignalName, checkCommand, signalName, streamOptionRules, terminalSize } from "./arguments.ts";
import { EventQueue } from "./event-queue.ts";
import { type CommandContext, launch } from "./launch.ts";
import { Supervisor } from "./supervisor.ts";

/** `Shell.execStream`. */
export function execStream(context: CommandContext, command: Command, options: ExecStreamOptions = {}): RunningCommand {
  return new StreamedCommand((supervisor, openStdin) => {
    checkCommand(command, options, streamOptionRules);
    const pty = options.pty && { cols: options.pty.cols, rows: options.pty.rows };
    if (options.stdin || pty) openStdin();
    return launch(context, supervisor, { command, options, pty, stdin: options.stdin, streaming: true });
  });
}

/** A command that has failed before its start. */
export function failedCommand(error: unknown): RunningCommand {
  return new StreamedCommand(() => Promise.reject(error));
}

type Start = (supervisor: Supervisor, openStdin: () => void) => Promise<{ exitCode: number }>;

class StreamedCommand implements RunningCommand {
  readonly #supervisor: Supervisor = new Supervisor((type, data) =>
    this.#events.push({ type, data: new Uint8Array(data.buffer, data.byteOffset, data.length) }),
  );
  readonly #events: EventQueue = new EventQueue((bytes) => this.#supervisor.setBacklog(bytes));
  readonly #end: ExecResult<{ exitCode: number }>;
  readonly #inputLock: Slots = new Slots(1);
  /** Resizes have their own lock, because a write holds the input lock for as long as the command does not read. */
  readonly #resizeLock: Slots = new Slots(1);
  #stdin: "none" | "open" | "closed" = "none";
  #hasReader: boolean = false;

  constructor(start: Start) {
    this.#end = asResult(async () => {
      const { exitCode } = await start(this.#supervisor, () => (this.#stdin = "open"));
      return { exitCode };
    }).then((end) => {
      this.#supervisor.close();
      this.#events.push(end.ok ? { type: "exit", ...end.value } : { type: "error", error: end.error });
      return end;
    });
  }

  [Symbol.asyncIterator](): AsyncIterator<CommandEvent> {
    if (this.#hasReader)
      return failedCommand(invalid("A command has one reader, and this one has had it."))[Symbol.asyncIterator]();
    this.#hasReader = true;
    let done = false;
    return {
      next: async () => {
        const event = await this.#events.take();
        if (done) return { done: true, value: undefined };
        done = !("data" in event);
        return { done: false, value: event };
      },
      return: async () => {
        done = true;
        await this[Symbol.asyncDispose]();
        return { done: true, value: undefined };
      },
    };
  }

  write(data: string | Uint8Array): ExecResult<void> {
    return asResult(async () => {
      checkArgument("input", data, rules.content);
      if (this.#stdin === "closed") throw invalid("The command's input has been closed.");
      const bytes = typeof data === "string" ? Buffer.from(data) : data;
      if (!(await this.#sendInput((command) => command.write(bytes)))) throw invalid("The command has ended.");
    });
  }

  closeStdin(): ExecResult<void> {
    return asResult(async () => {
      if (this.#stdin !== "open") return;
      this.#stdin = "closed";
      await this.#sendInput((command) => command.closeStdin());
    });
  }

  resize(size: TerminalSize): ExecResult<void> {
    return asResult(async () => {
      checkArgument("size", size, terminalSize);
      const { cols, rows } = size;
      await this.#resizeLock.run(async () => {
        const command = await this.#whileRunning();
        if (!command) throw invalid("The command has ended.");
        if (!command.resize) throw invalid("The command has no terminal. Start it with { pty: { cols, rows } }.");
        await command.resize({ cols, rows });
      });
    });
  }

  kill(options: KillOptions = {}): ExecResult<void> {
    return asResult(async () => {
      checkCallOptions(options, { signal: signalName });
      throwIfAborted(options.abortSignal);
      const command = await untilAborted(this.#supervisor.started, options.abortSignal);
      if (!command || this.#supervisor.isFinished) return;
      const { signal } = options;
      const sent = signal === undefined ? this.#supervisor.terminate(command) : command.signal(bareSignalName(signal));
      await untilAborted<unknown>(sent, options.abortSignal);
    });
  }

  async wait(): ExecResult<{ exitCode: number }> {
    // Yield once, so that a reader that starts in the same tick, as in a `Promise.all`, loses no output.
    await Promise.resolve();
    if (!this.#hasReader) this.#events.discardOutput();
    return this.#end;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#events.discardOutput();
    this.#supervisor.stop(abortedError(undefined));
    await this.#end;
  }

  /** Runs `action` after all earlier input. Resolves to false if the command has exited, and throws if it has failed. */
  #sendInput(action: (command: StartedCommand) => Promise<void>): Promise<boolean> {
    return this.#inputLock.run(async () => {
      const command = await this.#whileRunning();
      if (!command) return false;
      if (this.#stdin === "none") throw invalid('The command has no input. Start it with { stdin: "pipe" }.');
      await action(command);
      return true;
    });
  }

  /** Waits for the command to start. Resolves to `undefined` if it has already exited, and throws if it has failed. */
  async #whileRunning(): Promise<StartedCommand | undefined> {
    const command = await this.#supervisor.started;
    if (command && !this.#supervisor.isFinished) return command;
    const end = await this.#end;
    if (!end.ok) throw end.error;
    return undefined;
  }
}

function asResult<T>(task: () => Promise<T>): ExecResult<T> {
  return tryTask(task, toExecutionError);
}
