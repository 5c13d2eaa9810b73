import type { CommandBackend, CommandListener, CommandRequest, StartedCommand } from "../contract/command-backend.ts";
import { detailsOf } from "../convert-errors.ts";
import { EnvError } from "../errors.ts";
import { settledWithin, Timer } from "../timer.ts";
import { TERMINATE_LIMIT_MS, terminate } from "./terminate.ts";

const SILENCE_AFTER_EXIT_MS = 250;
const MAX_WAIT_AFTER_EXIT_MS = 2000;
const BACKLOG_BYTES = 1024 * 1024;
/** After the exit, output in transit is buffered at once. Otherwise a slow reader would lose it when the wait ends. */
const BACKLOG_AFTER_EXIT_BYTES = 16 * 1024 * 1024;
/** After a kill, all output in transit must fit in the buffer, because the exit status arrives behind it. */
const BACKLOG_AFTER_KILL_BYTES = 64 * 1024 * 1024;

interface Timeouts {
  timeoutMs?: number | undefined;
  idleTimeoutMs?: number | undefined;
}

export type Exit = Awaited<StartedCommand["finished"]>;

/** Runs one command, and handles its timeouts, killing it, back-pressure, and the wait for output after its exit. */
export class Supervisor {
  /** Resolves to the command once it has been sent, or to `undefined` if it never starts. */
  readonly started: Promise<StartedCommand | undefined>;
  readonly #output: CommandListener["output"];
  readonly #cancelStart: AbortController = new AbortController();
  readonly #timers: Timer[] = [];
  #resolveStarted: (command: StartedCommand | undefined) => void = () => {};
  #interrupt: (reason: EnvError) => void = () => {};
  #command: StartedCommand | undefined;
  #stopReason: EnvError | undefined;
  /** Restarts on each output. Before the exit it is the idle timeout; afterwards it ends the wait for more output. */
  #silenceTimer: Timer | undefined;
  #phase: "running" | "exited" | "detached" | "finished" = "running";
  #backlog: number = 0;
  #backlogLimit: number = BACKLOG_BYTES;
  #paused: boolean = false;

  constructor(output: CommandListener["output"]) {
    this.#output = output;
    this.started = new Promise((resolve) => (this.#resolveStarted = resolve));
  }

  get isFinished(): boolean {
    return this.#phase === "finished";
  }

  /** Runs the command. After `stop`, it throws the reason once the command's processes are gone. */
  async run(
    commands: CommandBackend,
    request: Omit<CommandRequest, "abortSignal">,
    timeouts: Timeouts = {},
  ): Promise<Exit> {
    try {
      const command = await this.#start(commands, request);
      this.#setTimeouts(timeouts);
      const stopped = new Promise<EnvError>((resolve) => (this.#interrupt = resolve));
      const outcome = this.#stopReason ?? (await Promise.race([stopped, command.finished]));
      if (outcome instanceof EnvError) throw await this.#kill(command, outcome);
      return outcome;
    } finally {
      this.close();
    }
  }

  /** Kills the command and makes `run` throw `reason`, unless the command has already finished. */
  stop(reason: EnvError): void {
    if (this.#stopReason || this.isFinished) return;
    this.#stopReason = reason;
    this.#cancelStart.abort(reason);
    this.#interrupt(reason);
  }

  /** Ends the command's processes. Its remaining output and its exit then arrive, even if nobody is reading. */
  async terminate(command: StartedCommand): Promise<void> {
    await terminate((name) => command.signal(name));
    this.#raiseBacklogLimit(BACKLOG_AFTER_KILL_BYTES);
  }

  /** Tells the supervisor how many bytes are buffered for the reader. Above the limit, it pauses the command's output. */
  setBacklog(bytes: number): void {
    this.#backlog = bytes;
    const paused = bytes > this.#backlogLimit;
    if (paused === this.#paused || !this.#command || this.isFinished) return;
    this.#paused = paused;
    this.#command.setPaused(paused);
    this.#silenceTimer?.restart();
  }

  /** Marks the command as finished and cancels its timers, even if it never ran. */
  close(): void {
    this.#phase = "finished";
    this.#resolveStarted(undefined);
    this.#silenceTimer?.cancel();
    for (const timer of this.#timers) timer.cancel();
  }

  async #start(commands: CommandBackend, request: Omit<CommandRequest, "abortSignal">): Promise<StartedCommand> {
    const listener: CommandListener = {
      output: (stream, data) => {
        if (this.isFinished) return;
        this.#silenceTimer?.restart();
        this.#output(stream, data);
      },
      exited: () => this.#waitForRemainingOutput(),
    };
    try {
      this.#cancelStart.signal.throwIfAborted();
      this.#command = await commands.start({ ...request, abortSignal: this.#cancelStart.signal }, listener);
    } catch (thrown) {
      throw this.#stopReason ?? thrown;
    }
    // After `stop`, nothing awaits this promise, so its rejection would be unhandled.
    this.#command.finished.catch(() => {});
    this.#resolveStarted(this.#command);
    return this.#command;
  }

  #setTimeouts({ timeoutMs, idleTimeoutMs }: Timeouts): void {
    if (this.#phase !== "running") return;
    if (timeoutMs !== undefined) {
      const error = (): EnvError => new EnvError("timeout", `The command timed out after ${timeoutMs} ms.`);
      this.#timers.push(new Timer(timeoutMs, () => (this.#phase === "running" ? this.stop(error()) : this.#detach())));
    }
    if (idleTimeoutMs !== undefined) {
      const message = `The command timed out: it printed nothing for ${idleTimeoutMs} ms.`;
      this.#watchSilence(idleTimeoutMs, () => this.stop(new EnvError("timeout", message, { reason: "idle" })));
    }
  }

  #watchSilence(durationMs: number, expire: () => void): void {
    this.#silenceTimer?.cancel();
    this.#silenceTimer = new Timer(durationMs, () => this.#paused || expire());
  }

  #waitForRemainingOutput(): void {
    if (this.#phase !== "running") return;
    this.#phase = "exited";
    this.#raiseBacklogLimit(BACKLOG_AFTER_EXIT_BYTES);
    this.#watchSilence(SILENCE_AFTER_EXIT_MS, () => this.#detach());
    this.#timers.push(new Timer(MAX_WAIT_AFTER_EXIT_MS, () => this.#detach()));
  }

  #raiseBacklogLimit(bytes: number): void {
    this.#backlogLimit = Math.max(this.#backlogLimit, bytes);
    this.setBacklog(this.#backlog);
  }

  #detach(): void {
    if (this.#phase !== "exited") return;
    this.#phase = "detached";
    this.#command?.detach();
  }

  async #kill(command: StartedCommand, reason: EnvError): Promise<EnvError> {
    const deadline = performance.now() + TERMINATE_LIMIT_MS;
    const gone = await this.terminate(command).then(
      () => true,
      () => false,
    );
    if (!(gone && (await settledWithin(command.finished, deadline - performance.now())))) command.abandon();
    const note = gone ? "" : " Its processes were not seen to end, and may still run.";
    return new EnvError(reason.code, reason.message + note, { ...detailsOf(reason), mayHaveRun: true });
  }
}
