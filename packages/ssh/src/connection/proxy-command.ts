import type { ChildProcessWithoutNullStreams } from "node:child_process";
import { type Duplex, PassThrough } from "node:stream";
import { startShellCommand, stopShellCommand } from "../config/shell-command.ts";
import { linkOver } from "./relay.ts";

const KEPT_STDERR = 500;
const LAST_WORDS_MS = 250;

/** A link through a `ProxyCommand`. Its errors quote the command's stderr, never the command, which may hold a secret. */
export function startProxyCommand(command: string): Duplex {
  const line = process.platform === "win32" ? command : `exec ${command}`;
  const child = startShellCommand(line, "pipe") as ChildProcessWithoutNullStreams;
  // The end of the output is held back until the status and the last of stderr can explain it.
  const output = child.stdout.pipe(new PassThrough(), { end: false });
  let lastWords: NodeJS.Timeout | undefined;
  const link = linkOver(output, child.stdin, () => {
    clearTimeout(lastWords);
    stopShellCommand(child);
  });
  let stderr = "";
  const fail = (): void => {
    const status = child.exitCode ?? child.signalCode ?? "no status";
    link.destroy(new Error(`its ProxyCommand ended with ${status}${stderr.trim() ? `: ${stderr.trim()}` : ""}`));
  };
  child.stderr.setEncoding("utf8").on("data", (text: string) => (stderr = (stderr + text).slice(-KEPT_STDERR)));
  child.stdout.on("end", () => (lastWords = link.destroyed ? undefined : setTimeout(fail, LAST_WORDS_MS)));
  child.on("close", () => setImmediate(fail));
  child.on("error", (error) => link.destroy(new Error(`its ProxyCommand cannot start: ${error.message}`)));
  for (const stream of [child.stdout, child.stderr]) stream.on("error", fail);
  return link;
}
