import type { ChildProcessWithoutNullStreams } from "node:child_process";
import { once } from "node:events";
import { RemoteExecutionError } from "@execenv/core";
import { settledWithin, show, spawnProgram } from "@execenv/core/adapter";
import type { Channel, Transport } from "./transport.ts";

/** How long a program may take to exit after its streams are closed, and again after SIGTERM. */
const EXIT_GRACE_MS = 1000;

/** Opens each channel by running a local program, with the channel's argv appended to the program's arguments. */
export class ProgramTransport implements Transport {
  readonly #prefix: readonly string[];
  readonly #running: Set<Channel> = new Set();

  constructor(prefix: readonly string[]) {
    this.#prefix = prefix;
  }

  async open(argv: readonly string[]): Promise<Channel> {
    const [program = "", ...args] = [...this.#prefix, ...argv];
    let child: ChildProcessWithoutNullStreams;
    try {
      // In a new POSIX session it cannot prompt on our terminal, and it survives a Ctrl-C so that we can still clean up.
      child = spawnProgram(program, args, { detached: true });
      await once(child, "spawn");
    } catch (cause) {
      const { code } = cause as NodeJS.ErrnoException;
      const retryable = code !== "ENOENT" && code !== "EACCES";
      const remedy = retryable ? "" : " Install it, or correct the argv option.";
      // Do not attach the cause, since it lists the arguments, which may be secret.
      throw new RemoteExecutionError("connect_failed", `Could not start ${show(program)} (${code}).${remedy}`, {
        retryable,
      });
    }
    const channel = toChannel(child);
    this.#running.add(channel);
    void channel.exited.then(() => this.#running.delete(channel));
    return channel;
  }

  /** Closes all channels, and ends their processes. */
  async close(): Promise<void> {
    await Promise.all([...this.#running].map(async (channel) => channel.close()));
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
