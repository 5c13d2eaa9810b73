import { createReadStream, statSync } from "node:fs";
import { devNull } from "node:os";
import type { RunningCommand } from "@execenv/core";
import { messageOf } from "@execenv/core/adapter";
import { statDescriptor } from "./descriptors.ts";

/** False if stdin is /dev/null. The command then gets no pipe either: `rg` would search a pipe, not the folder. */
export function hasInput(): boolean {
  const stdin = statDescriptor(0);
  return !stdin.isCharacterDevice() || stdin.rdev !== statSync(devNull, { bigint: true, throwIfNoEntry: false })?.rdev;
}

/** Copies stdin to the command. After a read error it sends no EOF, so that partial input does not look complete. */
export async function forwardInput(running: RunningCommand): Promise<void> {
  // `process.stdin` is silently empty if stdin is a block device or a directory.
  const stats = statDescriptor(0);
  const input =
    stats.isBlockDevice() || stats.isDirectory() ? createReadStream("", { fd: 0, autoClose: false }) : process.stdin;
  try {
    for await (const chunk of input) {
      // A write fails only if the command has ended or the connection is lost. The command's last event reports that.
      if (!(await running.write(chunk as Buffer)).ok) return;
    }
  } catch (thrown) {
    throw new Error(`Cannot read stdin: ${messageOf(thrown)}`, { cause: thrown });
  }
  await running.closeStdin();
}
