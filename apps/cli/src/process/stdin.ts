import { createReadStream, statSync } from "node:fs";
import { devNull } from "node:os";
import type { RunningCommand } from "@execenv/core";
import { messageOf } from "@execenv/core/adapter";
import { describeDescriptor } from "./descriptors.ts";

/** Whether stdin is anything but /dev/null. Given an empty pipe instead, `rg` would search it and not the folder. */
export function hasInput(): boolean {
  const stdin = describeDescriptor(0);
  return !stdin.isCharacterDevice() || stdin.rdev !== statSync(devNull, { bigint: true, throwIfNoEntry: false })?.rdev;
}

/** Feeds stdin to the command at its pace. If reading fails, the input stays open: a part must not pass for the whole. */
export async function forwardInput(running: RunningCommand): Promise<void> {
  // For these two, Node's own stream is silently empty.
  const stats = describeDescriptor(0);
  const input =
    stats.isBlockDevice() || stats.isDirectory() ? createReadStream("", { fd: 0, autoClose: false }) : process.stdin;
  try {
    for await (const chunk of input) {
      // A write fails only when the command has ended or is lost, and its last event says which.
      if (!(await running.write(chunk as Buffer)).ok) return;
    }
  } catch (thrown) {
    throw new Error(`Cannot read stdin: ${messageOf(thrown)}`, { cause: thrown });
  }
  await running.closeStdin();
}
