import { TERMINATE_LIMIT_MS, terminate } from "../commands/terminate.ts";
import type { BackgroundCommand, BackgroundState } from "../contract/command-backend.ts";
import type { BackgroundEntry, BackgroundPoll, Command, Shell } from "../contract/shell.ts";
import { EnvError } from "../errors.ts";
import { settledWithin } from "../timer.ts";
import { pollUntil } from "./poll-until.ts";
import { type Position, SpoolReader } from "./spool-reader.ts";

/** A job as plain JSON. */
export interface SavedJob {
  id: string;
  command: Command;
  polled: Position;
  backend: unknown;
}

/** One background command, from its start until it is disposed of. */
export class Job {
  readonly id: string;
  readonly #command: Command;
  readonly #backend: BackgroundCommand;
  readonly #reader: SpoolReader;
  readonly #cancelStart: AbortController = new AbortController();
  #starting: Promise<void> | undefined;
  #mayHaveRun: boolean = false;
  /**
   * Cached, since the spool may be removed later. `running: false` without an exit code is not cached: a start request
   * whose response was lost may still be in transit.
   */
  #exitCode: number | undefined;
  #killed: boolean = false;

  constructor(id: string, command: Command, backend: BackgroundCommand, polled?: Position) {
    this.id = id;
    this.#command = command;
    this.#backend = backend;
    this.#reader = new SpoolReader(id, backend, polled);
  }

  static restore({ id, command, polled }: SavedJob, backend: BackgroundCommand): Job {
    const job = new Job(id, command, backend, polled);
    job.#mayHaveRun = true;
    return job;
  }

  save(): SavedJob | undefined {
    const backend = this.#mayHaveRun ? this.#backend.save?.() : undefined;
    if (backend === undefined) return undefined;
    return { id: this.id, command: this.#command, polled: this.#reader.position, backend };
  }

  /** Whether the start has completed, or has failed in a way that may have left the command running. */
  get mayHaveRun(): boolean {
    return this.#mayHaveRun;
  }

  async start(): Promise<void> {
    const { signal } = this.#cancelStart;
    signal.throwIfAborted();
    this.#starting = this.#backend.start(signal).then(
      () => void (this.#mayHaveRun = true),
      (thrown: unknown) => {
        this.#mayHaveRun = thrown instanceof EnvError && thrown.mayHaveRun;
        throw thrown;
      },
    );
    await this.#starting.finally(() => {
      if (!signal.aborted) return;
      const { code, message } = signal.reason as EnvError;
      throw new EnvError(code, message, { mayHaveRun: this.#mayHaveRun });
    });
  }

  async poll(
    cursor: string | undefined,
    abortSignal: AbortSignal | undefined,
    beforeAdvance: () => void,
  ): Promise<BackgroundPoll> {
    // The output is complete only if the exit was already known before this read began.
    const exitCode = this.#exitCode;
    const poll = await this.#reader.read(cursor, abortSignal, beforeAdvance);
    this.#exitCode ??= poll.exitCode;
    return exitCode === undefined ? poll : { ...poll, running: false, exitCode };
  }

  async describe(abortSignal: AbortSignal | undefined): Promise<BackgroundEntry> {
    const running = this.#exitCode === undefined && (await this.#readState(abortSignal)).running;
    return { id: this.id, command: structuredClone(this.#command), running };
  }

  /** Resolves when the processes are gone and the exit has been recorded, so that the next poll reports it. */
  async kill(): Promise<void> {
    await terminate((name) => this.#backend.signal(name));
    if (this.#exitCode !== undefined) return;
    const readState = (): Promise<BackgroundState> => this.#readState(undefined);
    const last = pollUntil(readState, ({ running }) => !running, TERMINATE_LIMIT_MS);
    if ((await settledWithin(last, TERMINATE_LIMIT_MS)) && !(await last).running) return;
    throw new EnvError("unknown", `${this.id} was killed, but its end was not recorded in 5 s.`, { mayHaveRun: true });
  }

  killNow(): ReturnType<Shell["killBackgroundNow"]> {
    const gone = this.#exitCode !== undefined || this.#killed;
    // KILL is sent even after the command has exited, because its child processes may still run.
    const outcome = this.#backend.killNow();
    this.#killed ||= outcome === "killed";
    return gone ? "already_gone" : outcome;
  }

  /** Cancels a start that is in progress with `reason`. If the command has started, kills it and removes its output. */
  async dispose(reason: EnvError): Promise<void> {
    this.#cancelStart.abort(reason);
    await this.#starting?.catch(() => {});
    if (!this.#mayHaveRun) return;
    await this.kill();
    await this.#backend.discard();
  }

  async #readState(abortSignal: AbortSignal | undefined): Promise<BackgroundState> {
    const state = await this.#backend.state(abortSignal);
    this.#exitCode ??= state.exitCode;
    return state;
  }
}
