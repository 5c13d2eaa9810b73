import type { Logger } from "@execenv/core";
import { printable } from "@execenv/core/adapter";
import { write } from "../output.ts";

/** One line with the time, which no text can break or forge. */
export function logLine(stream: "stdout" | "stderr", text: string): Promise<void> {
  return write(stream, `${new Date().toISOString()} ${printable(text)}\n`);
}

const log = (message: string): void => void logLine("stderr", message).catch(() => {});

/** For a program that runs for long. */
export const timedLogger: Logger = { info: log, warn: log, error: log };
