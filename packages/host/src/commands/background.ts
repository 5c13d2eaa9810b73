import type { BackgroundCommand, BackgroundRequest, BackgroundState } from "@execenv/core";
import { type CommandListener, type CommandRequest, type StartedCommand, settledWithin } from "@execenv/core/adapter";
import { OutputSpool } from "./output-spool.ts";

/** How long to wait for a job's output to close after it has exited, before reporting it as finished. */
const OUTPUT_CLOSE_TIMEOUT_MS = 2000;

/** A started command, with the extra members that background commands need. */
export interface HostCommand extends StartedCommand {
  /** Resolves with the exit code as soon as the command exits, even if its output is still open. */
  exited: Promise<number>;
  signalNow(name: string): boolean;
}

type StartCommand = (request: CommandRequest, listener: CommandListener) => Promise<HostCommand>;

/** A background command. Its output is kept in memory, so it cannot fill a disk or be deleted by a command. */
export class HostBackground implements BackgroundCommand {
  readonly #request: BackgroundRequest;
  readonly #start: StartCommand;
  readonly #open: Set<HostBackground>;
  readonly #spools: Record<"stdout" | "stderr", OutputSpool>;
  #command: HostCommand | undefined;
  #state: BackgroundState = { running: false, exitCode: undefined };

  /** The instance adds itself to the set `open` when it starts, and removes itself when its pipes close. */
  constructor(request: BackgroundRequest, start: StartCommand, open: Set<HostBackground>) {
    this.#request = request;
    this.#start = start;
    this.#open = open;
    this.#spools = { stdout: new OutputSpool(request.keptBytes), stderr: new OutputSpool(request.keptBytes) };
  }

  async start(abortSignal: AbortSignal): Promise<void> {
    const { command, cwd, env } = this.#request;
    this.#command = await this.#start(
      { command, cwd, env, stdin: undefined, mergeStderr: false, streaming: true, abortSignal },
      { output: (stream, data) => this.#spools[stream].add(data), exited() {} },
    );
    this.#state = { running: true, exitCode: undefined };
    this.#open.add(this);
    void this.#trackExit(this.#command);
  }

  async state(): Promise<BackgroundState> {
    return this.#state;
  }

  read(from: { stdout: number; stderr: number }): ReturnType<BackgroundCommand["read"]> {
    const { stdout, stderr } = this.#spools;
    return Promise.resolve({ ...this.#state, stdout: stdout.since(from.stdout), stderr: stderr.since(from.stderr) });
  }

  async signal(name: string): Promise<boolean> {
    return (await this.#command?.signal(name)) ?? false;
  }

  killNow(): "killed" | "already_gone" {
    return this.#command?.signalNow("KILL") ? "killed" : "already_gone";
  }

  async discard(): Promise<void> {
    this.#command?.abandon();
  }

  async #trackExit({ exited, finished }: HostCommand): Promise<void> {
    const closed = finished.catch(() => {}).then(() => this.#open.delete(this));
    const exitCode = await exited.catch(() => undefined);
    await settledWithin(closed, OUTPUT_CLOSE_TIMEOUT_MS);
    this.#state = { running: false, exitCode };
  }
}
