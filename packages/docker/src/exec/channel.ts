import { type Duplex, Readable } from "node:stream";
import type { Channel } from "@execenv/posix";
import { Demultiplexer, type StreamName } from "./demultiplexer.ts";

const MAX_FIRST_WORDS = 1000;

/**
 * An exec's connection as a channel. The status does not come with it, so `askStatus` is called once it has ended. It
 * gets the start of the output, which is where the daemon says why a program did not start. A terminal's output has no frames.
 */
export function toChannel(
  connection: Duplex,
  askStatus: (firstWords: string) => Promise<number | undefined>,
  terminal: boolean = false,
): Channel {
  let firstWords = "";
  const full = new Set<StreamName>();
  const output = (name: StreamName): Readable =>
    new Readable({
      read() {
        if (full.delete(name) && full.size === 0) connection.resume();
      },
    });
  const outputs = { stdout: output("stdout"), stderr: output("stderr") };
  const deliver = (name: StreamName, bytes: Buffer): void => {
    firstWords ||= bytes.toString("utf8", 0, MAX_FIRST_WORDS);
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
      () => (closed ? undefined : askStatus(firstWords)),
      // A program that ends with input unread has its connection reset, and a status all the same.
      async (cause: NodeJS.ErrnoException) => {
        const wasReset = cause.code === "ECONNRESET" || cause.code === "EPIPE";
        return (wasReset && !closed ? await askStatus(firstWords) : undefined) ?? Promise.reject(cause);
      },
    );
  exited.catch(() => {});

  function close(): void {
    closed = true;
    connection.destroy();
  }
  return { stdin: connection, ...outputs, exited, close };
}
