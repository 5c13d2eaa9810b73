import type { ChildProcessWithoutNullStreams } from "node:child_process";
import { type Duplex, PassThrough } from "node:stream";
import { startShellCommand, stopShellCommand } from "../config/shell-command.ts";
import { duplexOver } from "./streams.ts";

const MAX_STDERR_LENGTH = 500;
const EXIT_WAIT_MS = 250;

/**
 * Runs a `ProxyCommand` and returns its stdin and stdout as one stream. Errors quote the command's stderr but never the
 * command itself, which may hold a secret.
 */
export function startProxyCommand(command: string): Duplex {
  const line = process.platform === "win32" ? command : `exec ${command}`;
  const child = startShellCommand(line, "pipe") as ChildProcessWithoutNullStreams;
  // Do not pass on the end of stdout. `fail` ends the stream instead, with the exit status and the end of stderr.
  const output = child.stdout.pipe(new PassThrough(), { end: false });
  let exitTimer: NodeJS.Timeout | undefined;
  const socket = duplexOver(output, child.stdin, () => {
    clearTimeout(exitTimer);
    stopShellCommand(child);
  });
  let stderr = "";
  const fail = (): void => {
    const status = child.exitCode ?? child.signalCode ?? "no status";
    socket.destroy(new Error(`its ProxyCommand ended with ${status}${stderr.trim() ? `: ${stderr.trim()}` : ""}`));
  };
  child.stderr.setEncoding("utf8").on("data", (text: string) => (stderr = (stderr + text).slice(-MAX_STDERR_LENGTH)));
  child.stdout.on("end", () => (exitTimer = socket.destroyed ? undefined : setTimeout(fail, EXIT_WAIT_MS)));
  child.on("close", () => setImmediate(fail));
  child.on("error", (error) => socket.destroy(new Error(`its ProxyCommand cannot start: ${error.message}`)));
  for (const stream of [child.stdout, child.stderr]) stream.on("error", fail);
  return socket;
}
