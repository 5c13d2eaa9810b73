import { writeFileSync } from "node:fs";
import type { Logger } from "@execenv/core";
import { printable } from "@execenv/core/adapter";
import { write } from "../output/write.ts";
import { statDescriptor } from "../process/descriptors.ts";

const STDOUT = 1;
const isStdoutAFile = statDescriptor(STDOUT).isFile();

/** Writes one line with a timestamp. Control characters are escaped, so that `text` cannot forge further lines. */
export async function logLine(stream: "stdout" | "stderr", text: string): Promise<void> {
  const line = `${new Date().toISOString()} ${printable(text)}\n`;
  // Write synchronously: each file call waits for its log line, and the thread pool would add latency.
  if (stream === "stdout" && isStdoutAFile) writeFileSync(STDOUT, line);
  else await write(stream, line);
}

const log = (message: string): void => void logLine("stderr", message).catch(() => {});

/** A logger to stderr, for the long-running `hub` and `device run`. */
export const timestampedLogger: Logger = { info: log, warn: log, error: log };
