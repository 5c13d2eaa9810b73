import type { ChildProcessWithoutNullStreams } from "node:child_process";
import { once } from "node:events";
import { RemoteExecutionError } from "@execenv/core";
import { settledWithin, show, spawnProgram } from "@execenv/core/adapter";
import type { Channel, Transport } from "./transport.ts";

/** How long a program may take to end by itself once its streams are closed. */
const EXIT_GRACE_MS = 1000;

/** Channels as runs of a local program, each with the channel's argv after its own. */
export class ProgramTransport implements Transport {
  readonly #program: string;
  readonly #arguments: readonly string[];
  readonly #running: Set<Channel> = new Set();

  constructor([program = "", ...rest]: readonly string[]) {
    this.#program = program;
    this.#arguments = rest;
  }

  async open(argv: readonly string[]): Promise<Channel> {
    let child: ChildProcessWithoutNullStreams;
    try {
      // In a session of its own: it cannot prompt on our terminal, and a Ctrl-C there leaves it alive for the clean-up.
      child = spawnProgram(this.#program, [...this.#arguments, ...argv], { detached: true });
      await once(child, "spawn");
    } catch (cause) {
      throw this.#notStarted(cause as NodeJS.ErrnoException);
    }
    const channel = toChannel(child);
    this.#running.add(channel);
    void channel.exited.then(() => this.#running.delete(channel));
    return channel;
  }

  /** Resolves when every run of the program has ended. */
  async close(): Promise<void> {
    await Promise.all([...this.#running].map(async (channel) => channel.close()));
  }

  #notStarted(cause: NodeJS.ErrnoException): RemoteExecutionError {
    const lasting = cause.code === "ENOENT" || cause.code === "EACCES";
    const remedy = lasting ? " Install it, or correct the argv option." : "";
    const message = `Could not start ${show(this.#program)} (${cause.code}).${remedy}`;
    // The cause is left out, since it lists the arguments, which may be secret.
    return new RemoteExecutionError("connect_failed", message, { retryable: !lasting });
  }
}

function toChannel(child: ChildProcessWithoutNullStreams): Channel {
  const { stdin, stdout, stderr } = child;
  const exited = new Promise<number | undefined>((resolve) => child.on("exit", (code) => resolve(code ?? undefined)));
  child.on("error", () => {});
  const end = async (): Promise<void> => {
    for (const stream of [stdin, stdout, stderr]) stream.destroy();
    for (const signal of ["SIGTERM", "SIGKILL"] as const) {
      if (!(await settledWithin(exited, EXIT_GRACE_MS))) child.kill(signal);
    }
  };
  let closing: Promise<void> | undefined;
  return { stdin, stdout, stderr, exited, close: () => (closing ??= end()) };
}
