import {
  type BackgroundCommand,
  type BackgroundRequest,
  type BackgroundState,
  type CommandListener,
  type CommandRequest,
  type StartedCommand,
  settledWithin,
} from "@execenv/core/adapter";
import { Spool } from "./spool.ts";

const LINGER_MS = 2000;

/** What the host can do with a command beyond what every backend does. */
export interface HostCommand extends StartedCommand {
  /** The status, without the wait for the output. */
  exited: Promise<number>;
  signalNow(name: string): boolean;
}

type Start = (request: CommandRequest, listener: CommandListener) => Promise<HostCommand>;

/** An ordinary command whose output goes to memory, where no disk can fill and no command can remove it. */
export class HostBackground implements BackgroundCommand {
  readonly #request: BackgroundRequest;
  readonly #start: Start;
  readonly #open: Set<HostBackground>;
  readonly #spools: Record<"stdout" | "stderr", Spool>;
  #command: HostCommand | undefined;
  #state: BackgroundState = { running: false, exitCode: undefined };

  /** It is in `open` for as long as its pipes are. */
  constructor(request: BackgroundRequest, start: Start, open: Set<HostBackground>) {
    this.#request = request;
    this.#start = start;
    this.#open = open;
    this.#spools = { stdout: new Spool(request.keptBytes), stderr: new Spool(request.keptBytes) };
  }

  async start(abortSignal: AbortSignal): Promise<void> {
    const { command, cwd, env } = this.#request;
    this.#command = await this.#start(
      { command, cwd, env, stdin: undefined, mergeStderr: false, streaming: true, abortSignal },
      { output: (stream, data) => this.#spools[stream].add(data), exited() {} },
    );
    this.#state = { running: true, exitCode: undefined };
    this.#open.add(this);
    void this.#follow(this.#command);
  }

  state(): Promise<BackgroundState> {
    return Promise.resolve(this.#state);
  }

  read(from: { stdout: number; stderr: number }): ReturnType<BackgroundCommand["read"]> {
    const { stdout, stderr } = this.#spools;
    return Promise.resolve({ ...this.#state, stdout: stdout.after(from.stdout), stderr: stderr.after(from.stderr) });
  }

  async signal(name: string): Promise<boolean> {
    return (await this.#command?.signal(name)) ?? false;
  }

  killNow(): "killed" | "already_gone" {
    return this.#command?.signalNow("KILL") ? "killed" : "already_gone";
  }

  discard(): Promise<void> {
    this.#command?.abandon();
    return Promise.resolve();
  }

  async #follow({ exited, finished }: HostCommand): Promise<void> {
    const closed = finished.catch(() => {}).then(() => this.#open.delete(this));
    const exitCode = await exited.catch(() => undefined);
    await settledWithin(closed, LINGER_MS);
    this.#state = { running: false, exitCode };
  }
}
