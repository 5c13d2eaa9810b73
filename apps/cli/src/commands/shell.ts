import { spawnSync } from "node:child_process";
import { isatty } from "node:tty";
import type { TerminalSize } from "@execenv/core";
import type { WorkFlags } from "../command-line/flags.ts";
import { workIn } from "../run/open-env.ts";
import { relay } from "../run/relay-output.ts";
import { withLanes } from "../run/with-lanes.ts";

/** The user's own shell on the target, or else the one that runs commands there. */
const START_SHELL = '[ -x "${SHELL-}" ] || SHELL=$0; exec "$SHELL" -i';
/** What a program that was cut off may have left on: the second screen, a hidden cursor, mouse and paste modes, colours. */
const RESET_MODES =
  "\x1b7\x1b[?1047l\x1b[r\x1b8\x1b[?25h\x1b[?1l\x1b>\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1006l\x1b[?2004l\x1b[0m";

/** Joins our terminal to one on the lane, and gives the exit code of its shell or program. */
export function shell(argv: readonly string[], flags: WorkFlags): Promise<number> {
  if (!isatty(0) || !isatty(1))
    throw new Error("shell needs a terminal on stdin and stdout. In a pipe or a script, use exec.");
  const { stdin, stdout } = process;
  return withLanes(flags, (job) =>
    workIn(job, flags, async (env, options) => {
      const command = argv.length > 0 ? argv : ["sh", "-c", START_SHELL, env.target?.shell ?? "sh"];
      const variables = { ...(process.env.TERM && { TERM: process.env.TERM }), ...options.env };
      const running = env.execStream(command, { ...options, env: variables, pty: windowSize() });
      const resize = (): void => void running.resize(windowSize());
      const type = (keys: Buffer): void => void running.write(keys);

      stdout.on("resize", resize);
      stdin.setRawMode(true).on("data", type).on("error", job.stop);
      // Node's raw mode still turns a line feed into a new line, which would misplace a full-screen program's cursor.
      spawnSync("stty", ["-opost"], { stdio: ["inherit", "ignore", "ignore"] });
      try {
        return await relay(running, job.print);
      } finally {
        stdout.off("resize", resize);
        await job.print("stdout", RESET_MODES).catch(() => {});
        stdin.off("data", type).setRawMode(false).pause();
      }
    }),
  );
}

function windowSize(): TerminalSize {
  return { cols: process.stdout.columns || 80, rows: process.stdout.rows || 24 };
}
