import { type Duplex, Readable } from "node:stream";
import type { Channel } from "@execenv/posix";
import { Demultiplexer, type StreamName } from "./demultiplexer.ts";

const MAX_INITIAL_OUTPUT = 1000;

/**
 * Wraps an exec's connection as a channel. The connection carries no exit code, so `fetchExitCode` is called when it
 * ends, with the start of the output, where the daemon reports why a program did not start. With a terminal the output
 * is raw, and otherwise it is multiplexed.
 */
export function createChannel(
  connection: Duplex,
  fetchExitCode: (initialOutput: string) => Promise<number | undefined>,
  terminal: boolean = false,
): Channel {
  let initialOutput = "";
  const full = new Set<StreamName>();
  const output = (name: StreamName): Readable =>
    new Readable({
      read() {
        if (full.delete(name) && full.size === 0) connection.resume();
      },
    });
  const outputs = { stdout: output("stdout"), stderr: output("stderr") };
  const deliver = (name: StreamName, bytes: Buffer): void => {
    initialOutput ||= bytes.toString("utf8", 0, MAX_INITIAL_OUTPUT);
    if (outputs[name].push(bytes)) return;
    full.add(name);
    connection.pause();
  };
  const demultiplexer = new Demultiplexer(deliver);
  connection.on("data", (chunk: Buffer) => {
    try {
      if (terminal) deliver("stdout", chunk);
      else demultiplexer.push(chunk);
    } catch (error) {
      connection.destroy(error as Error);
    }
  });

  let closed = false;
  const ended = new Promise<void>((resolve, reject) => {
    if (connection.destroyed) resolve();
    connection.on("error", reject).on("end", resolve).on("close", resolve);
  });
  const exited = ended
    .finally(() => {
      connection.destroy();
      for (const stream of Object.values(outputs)) stream.push(null);
    })
    .then(
      () => (closed ? undefined : fetchExitCode(initialOutput)),
      // If a program exits with unread input, its connection is reset, but it still has an exit code.
      async (cause: NodeJS.ErrnoException) => {
        const wasReset = cause.code === "ECONNRESET" || cause.code === "EPIPE";
        return (wasReset && !closed ? await fetchExitCode(initialOutput) : undefined) ?? Promise.reject(cause);
      },
    );
  exited.catch(() => {});

  function close(): void {
    closed = true;
    connection.destroy();
  }
  return { stdin: connection, ...outputs, exited, close };
}
