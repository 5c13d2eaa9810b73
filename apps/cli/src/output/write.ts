import { createWriteStream } from "node:fs";
import type { Writable } from "node:stream";
import { describeDescriptor } from "../process/descriptors.ts";
import { Interruption } from "../process/exit.ts";
import { clearProgress } from "./progress.ts";

const streams = { stdout: openOutput(process.stdout), stderr: openOutput(process.stderr) };

/** Node's own stream drops the rest of a short write to a file, and all that is meant for a block device. */
function openOutput(standard: Writable & { fd: number }): Writable {
  const stats = describeDescriptor(standard.fd);
  const isOnDisk = stats.isFile() || stats.isBlockDevice();
  const stream = isOnDisk ? createWriteStream("", { fd: standard.fd, autoClose: false }) : standard;
  // Each write reports its own failure. Without a listener, the stream would also end the process.
  return stream.on("error", () => {});
}

/** Resolves once the system has the bytes, which gives back-pressure and leaves nothing to lose at exit. */
export function write(stream: "stdout" | "stderr", data: string | Uint8Array): Promise<void> {
  clearProgress();
  return new Promise((resolve, reject) => {
    const settle = (error?: NodeJS.ErrnoException | null): void => {
      if (!error) resolve();
      else if (error.code === "EPIPE" || error.code === "ECONNRESET") reject(new Interruption("SIGPIPE"));
      else reject(new Error(`Cannot write to ${stream}: ${error.message}`));
    };
    // A file's stream that has failed would never call back.
    if (streams[stream].errored) settle(streams[stream].errored);
    else streams[stream].write(data, settle);
  });
}

/** Says something of our own, in one line on stderr. If stderr is gone, there is nobody to tell. */
export async function complain(message: string): Promise<void> {
  const { printable } = await import("@execenv/core/adapter");
  await write("stderr", `execenv: ${printable(message)}\n`).catch(() => {});
}
