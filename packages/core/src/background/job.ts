import { TERMINATE_LIMIT_MS, terminate } from "../commands/terminate.ts";
import type { BackgroundCommand, BackgroundState } from "../contract/background-backend.ts";
import type { BackgroundEntry, BackgroundPoll, Command, Shell } from "../contract/shell.ts";
import { EnvError } from "../errors.ts";
import { settledWithin } from "../timer.ts";
import { askUntil } from "./ask-until.ts";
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
  readonly #withdrawal: AbortController = new AbortController();
  #starting: Promise<void> | undefined;
  #mayHaveRun: boolean = false;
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
    return { id: this.id, command: this.#command, polled: this.#reader.furthest, backend };
  }

  /** Whether the start has answered, and the command is not known never to have run. */
  get mayHaveRun(): boolean {
    return this.#mayHaveRun;
  }

  async start(): Promise<void> {
    const { signal } = this.#withdrawal;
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
    lastCheck: () => void,
  ): Promise<BackgroundPoll> {
    // Only an end that was known before the read vouches for its output being whole.
    const exitCode = this.#exitCode;
    const poll = this.#note(await this.#reader.read(cursor, abortSignal, lastCheck));
    return exitCode === undefined ? poll : { ...poll, running: false, exitCode };
  }

  async describe(abortSignal: AbortSignal | undefined): Promise<BackgroundEntry> {
    const running = this.#exitCode === undefined && this.#note(await this.#backend.state(abortSignal)).running;
    return { id: this.id, command: structuredClone(this.#command), running };
  }

  /** Resolves when the processes are gone, and a poll would say so. */
  async kill(): Promise<void> {
    await terminate((name) => this.#backend.signal(name));
    if (this.#exitCode !== undefined) return;
    const ask = async (): Promise<BackgroundState> => this.#note(await this.#backend.state(undefined));
    const last = askUntil(ask, ({ running }) => !running, TERMINATE_LIMIT_MS);
    if ((await settledWithin(last, TERMINATE_LIMIT_MS)) && !(await last).running) return;
    throw new EnvError("unknown", `${this.id} was killed, but its end was not recorded in 5 s.`, { mayHaveRun: true });
  }

  killNow(): ReturnType<Shell["killBackgroundNow"]> {
    const gone = this.#exitCode !== undefined || this.#killed;
    // Also after its end, for the children that it has left.
    const outcome = this.#backend.killNow();
    this.#killed ||= outcome === "killed";
    return gone ? "already_gone" : outcome;
  }

  /** Withdraws the start with `reason`, or else kills the command and frees its spool. */
  async dispose(reason: EnvError): Promise<void> {
    this.#withdrawal.abort(reason);
    await this.#starting?.catch(() => {});
    if (!this.#mayHaveRun) return;
    await this.kill();
    await this.#backend.discard();
  }

  /**
   * A status stands, even if the spool is removed afterwards. Without one the end is not certain: a start whose answer
   * was lost may still be on its way.
   */
  #note<State extends { exitCode?: number | undefined }>(state: State): State {
    this.#exitCode ??= state.exitCode;
    return state;
  }
}
