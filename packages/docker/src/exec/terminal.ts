import { randomBytes } from "node:crypto";
import type { TerminalSize } from "@execenv/core";
import type { Daemon } from "../daemon/daemon.ts";

/**
 * The settings of an exec with a terminal. Detach keys cannot be turned off, and the daemon holds back their first key
 * (Ctrl-P by default) until the next byte. So use a rare first key, followed by random keys that nobody will type.
 */
export function withTerminal(): { Tty: true; DetachKeys: string } {
  return { Tty: true, DetachKeys: ["ctrl-^", ...randomBytes(12).toString("hex").split("")].join(",") };
}

export async function resizeExec(daemon: Daemon, execId: string, { cols, rows }: TerminalSize): Promise<void> {
  await daemon.call("resize a terminal", undefined, (api) => api.getExec(execId).resize({ h: rows, w: cols }));
}
