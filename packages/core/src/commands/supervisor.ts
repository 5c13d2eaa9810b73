import type { CommandBackend, CommandListener, CommandRequest, StartedCommand } from "../contract/backend.ts";
import { detailsOf } from "../convert-errors.ts";
import { EnvError } from "../errors.ts";
import { settledWithin, Timer } from "../timer.ts";
import { TERMINATE_LIMIT_MS, terminate } from "./terminate.ts";

const LINGER_SILENCE_MS = 250;
const LINGER_LIMIT_MS = 2000;
const BACKLOG_BYTES = 1024 * 1024;
/** Room for what is on its way at the exit, so that a slow reader does not lose it to the linger's limit. */
const BACKLOG_AFTER_EXIT_BYTES = 16 * 1024 * 1024;
/** After a kill, room for all that can be on its way, since the command's end comes behind that. */
const BACKLOG_AFTER_KILL_BYTES = 64 * 1024 * 1024;

interface Timeouts {
  timeoutMs?: number | undefined;
  idleTimeoutMs?: number | undefined;
}

export type Exit = Awaited<StartedCommand["finished"]>;

/** Sees one command to its end: its timeouts, its kill, back-pressure, and the wait for output after its exit. */
export class Supervisor {
  /** The command once it is on its way, or `undefined` if it never starts. */
  readonly started: Promise<StartedCommand | undefined>;
  readonly #output: CommandListener["output"];
  readonly #withdrawal: AbortController = new AbortController();
  readonly #timers: Timer[] = [];
  #announceStart: (command: StartedCommand | undefined) => void = () => {};
  #interrupt: (reason: EnvError) => void = () => {};
  #command: StartedCommand | undefined;
  #stopReason: EnvError | undefined;
  /** Runs while there is no output: the idle timeout before the exit, and the linger after it. */
  #silence: Timer | undefined;
  #phase: "running" | "exited" | "detached" | "over" = "running";
  #backlog: number = 0;
  #backlogLimit: number = BACKLOG_BYTES;
  #paused: boolean = false;

  constructor(output: CommandListener["output"]) {
    this.#output = output;
    this.started = new Promise((resolve) => (this.#announceStart = resolve));
  }

  get over(): boolean {
    return this.#phase === "over";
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

  /** Ends the command with this error, unless it is over. */
  stop(reason: EnvError): void {
    if (this.#stopReason || this.over) return;
    this.#stopReason = reason;
    this.#withdrawal.abort(reason);
    this.#interrupt(reason);
  }

  /** Ends the command's processes. Its last words and its exit then come, even if its reader has stopped. */
  async terminate(command: StartedCommand): Promise<void> {
    await terminate((name) => command.signal(name));
    this.#makeRoom(BACKLOG_AFTER_KILL_BYTES);
  }

  /** Reports how many bytes wait for the reader. Too many slow the command. */
  setBacklog(bytes: number): void {
    this.#backlog = bytes;
    const paused = bytes > this.#backlogLimit;
    if (paused === this.#paused || !this.#command || this.over) return;
    this.#paused = paused;
    this.#command.setPaused(paused);
    this.#silence?.restart();
  }

  /** Marks the command as over, also one that was never run. */
  close(): void {
    this.#phase = "over";
    this.#announceStart(undefined);
    this.#silence?.cancel();
    for (const timer of this.#timers) timer.cancel();
  }

  async #start(commands: CommandBackend, request: Omit<CommandRequest, "abortSignal">): Promise<StartedCommand> {
    const listener: CommandListener = {
      output: (stream, data) => {
        if (this.over) return;
        this.#silence?.restart();
        this.#output(stream, data);
      },
      exited: () => this.#linger(),
    };
    try {
      this.#withdrawal.signal.throwIfAborted();
      this.#command = await commands.start({ ...request, abortSignal: this.#withdrawal.signal }, listener);
    } catch (thrown) {
      throw this.#stopReason ?? thrown;
    }
    // A failure that comes after a stop has no one waiting for it.
    this.#command.finished.catch(() => {});
    this.#announceStart(this.#command);
    return this.#command;
  }

  #setTimeouts({ timeoutMs, idleTimeoutMs }: Timeouts): void {
    if (this.#phase !== "running") return;
    if (timeoutMs !== undefined) {
      const error = (): EnvError => new EnvError("timeout", `The command ran past its limit of ${timeoutMs} ms.`);
      this.#timers.push(new Timer(timeoutMs, () => (this.#phase === "running" ? this.stop(error()) : this.#detach())));
    }
    if (idleTimeoutMs !== undefined) {
      this.#watchSilence(idleTimeoutMs, () =>
        this.stop(new EnvError("timeout", `The command printed nothing for ${idleTimeoutMs} ms.`, { reason: "idle" })),
      );
    }
  }

  #watchSilence(durationMs: number, expire: () => void): void {
    this.#silence?.cancel();
    this.#silence = new Timer(durationMs, () => this.#paused || expire());
  }

  #linger(): void {
    if (this.#phase !== "running") return;
    this.#phase = "exited";
    this.#makeRoom(BACKLOG_AFTER_EXIT_BYTES);
    this.#watchSilence(LINGER_SILENCE_MS, () => this.#detach());
    this.#timers.push(new Timer(LINGER_LIMIT_MS, () => this.#detach()));
  }

  #makeRoom(bytes: number): void {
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
