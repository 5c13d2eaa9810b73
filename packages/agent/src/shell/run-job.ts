import { type ExecutionError, type RunningCommand, unwrap } from "@execenv/core";
import { settledWithin, untilAborted } from "@execenv/core/adapter";
import { UnreadOutput } from "../text.ts";
import { exitStatus, type Job, type PollResult, RUNNING } from "./jobs.ts";

/** Enough for two `env -0` listings of the largest environment that a process can have. */
const MAX_STDERR_BYTES = 8 * 1024 * 1024;

/** A command of the `run` tool. Its output is read continuously, so it can become a job when the call returns. */
export class RunJob implements Job {
  readonly command: string;
  readonly ended: Promise<void>;
  readonly stderr: Uint8Array[] = [];
  error: ExecutionError | undefined;
  readonly #running: RunningCommand;
  readonly #unread: UnreadOutput;
  #status: string = RUNNING;

  constructor(command: string, running: RunningCommand, maxBytes: number) {
    this.command = command;
    this.#running = running;
    this.#unread = new UnreadOutput(maxBytes);
    this.ended = this.#read();
  }

  async poll(waitMs: number, abortSignal: AbortSignal | undefined): Promise<PollResult> {
    const waiting = untilAborted(this.ended, abortSignal);
    if (await settledWithin(waiting, waitMs)) await waiting;
    return { output: this.#unread.take(), status: this.#status };
  }

  async status(): Promise<string> {
    return this.#status;
  }

  async kill(abortSignal: AbortSignal | undefined): Promise<void> {
    unwrap(await this.#running.kill({ abortSignal }));
    await untilAborted(this.ended, abortSignal);
  }

  async #read(): Promise<void> {
    let stderrBytes = 0;
    for await (const event of this.#running) {
      if (event.type === "stdout") this.#unread.add(event.data);
      else if (event.type === "stderr") {
        if ((stderrBytes += event.data.length) <= MAX_STDERR_BYTES) this.stderr.push(event.data);
      } else if (event.type === "exit") this.#status = exitStatus(event.exitCode);
      else if (event.type === "error") {
        this.error = event.error;
        this.#status = `${event.error.code}: ${event.error.message}`;
      }
    }
    this.#unread.end();
  }
}
