import { createWriteStream } from "node:fs";
import type { Writable } from "node:stream";
import { statDescriptor } from "../process/descriptors.ts";
import { Interruption } from "../process/exit.ts";
import { clearProgress } from "./progress.ts";

const streams = { stdout: openOutput(process.stdout), stderr: openOutput(process.stderr) };

/** For files and block devices, use a file stream: `process.stdout` can lose data there, as after a short write. */
function openOutput(standard: Writable & { fd: number }): Writable {
  const stats = statDescriptor(standard.fd);
  const isOnDisk = stats.isFile() || stats.isBlockDevice();
  const stream = isOnDisk ? createWriteStream("", { fd: standard.fd, autoClose: false }) : standard;
  // Errors reach each write's callback. Without this listener, they would also crash the process.
  return stream.on("error", () => {});
}

/** Resolves when the OS has accepted the data, which gives back-pressure and leaves nothing buffered at exit. */
export function write(stream: "stdout" | "stderr", data: string | Uint8Array): Promise<void> {
  clearProgress();
  return new Promise((resolve, reject) => {
    const settle = (error?: NodeJS.ErrnoException | null): void => {
      if (!error) resolve();
      else if (error.code === "EPIPE" || error.code === "ECONNRESET") reject(new Interruption("SIGPIPE"));
      else reject(new Error(`Cannot write to ${stream}: ${error.message}`));
    };
    // A file stream that has already failed never calls a write's callback.
    if (streams[stream].errored) settle(streams[stream].errored);
    else streams[stream].write(data, settle);
  });
}

/** Prints "execenv: MESSAGE" as one line on stderr. A failure to write is ignored. */
export async function printNotice(message: string): Promise<void> {
  const { printable } = await import("@execenv/core/adapter");
  await write("stderr", `execenv: ${printable(message)}\n`).catch(() => {});
}
