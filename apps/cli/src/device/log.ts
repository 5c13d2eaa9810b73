import { writeFileSync } from "node:fs";
import type { Logger } from "@execenv/core";
import { printable } from "@execenv/core/adapter";
import { write } from "../output/write.ts";
import { describeDescriptor } from "../process/descriptors.ts";

const STDOUT = 1;
const isStdoutAFile = describeDescriptor(STDOUT).isFile();

/** One line with the time, which no text can break or forge. */
export async function logLine(stream: "stdout" | "stderr", text: string): Promise<void> {
  const line = `${new Date().toISOString()} ${printable(text)}\n`;
  // A device's file calls wait for their line, and a write through the thread pool would add to each.
  if (stream === "stdout" && isStdoutAFile) writeFileSync(STDOUT, line);
  else await write(stream, line);
}

const log = (message: string): void => void logLine("stderr", message).catch(() => {});

/** For a program that runs for long. */
export const timedLogger: Logger = { info: log, warn: log, error: log };
