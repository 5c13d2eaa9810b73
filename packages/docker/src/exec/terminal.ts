import { randomBytes } from "node:crypto";
import type { TerminalSize } from "@execenv/core";
import type { Daemon } from "../daemon/daemon.ts";
import { explain } from "../errors.ts";

/**
 * The settings of an exec with a terminal. The daemon always watches its input for keys that detach, Ctrl-P and Ctrl-Q
 * by default, and holds the first back until the next byte. These start with a rare key, and no one will type the rest.
 */
export function withTerminal(): { Tty: true; DetachKeys: string } {
  return { Tty: true, DetachKeys: ["ctrl-^", ...randomBytes(12).toString("hex").split("")].join(",") };
}

export async function resizeExec(daemon: Daemon, execId: string, { cols, rows }: TerminalSize): Promise<void> {
  try {
    await daemon.api().getExec(execId).resize({ h: rows, w: cols });
  } catch (thrown) {
    throw explain("resize a terminal", thrown);
  }
}
