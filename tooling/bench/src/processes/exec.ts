import { spawn } from "node:child_process";
import { once } from "node:events";
import { text as textOf } from "node:stream/consumers";
import { execa } from "execa";
import { answer } from "../child.ts";
import type { CommandResult } from "../lanes/client.ts";

export interface ExecRequest {
  by: keyof typeof WAYS;
  text: string;
}

// The peers' ways to run a command. Like our exec, both give it no stdin, run it in bash and do not trim its output.
const WAYS = {
  execa: (text: string): Promise<CommandResult> =>
    execa(text, { shell: "/bin/bash", stdin: "ignore", stripFinalNewline: false }),
  async spawn(text: string): Promise<CommandResult> {
    const child = spawn("/bin/bash", ["-c", text], { stdio: ["ignore", "pipe", "pipe"] });
    const [stdout, stderr] = await Promise.all([textOf(child.stdout), textOf(child.stderr), once(child, "close")]);
    return { exitCode: child.exitCode, stdout, stderr };
  },
};

/** Runs the commands of the host's peers. A fork of the benchmark's own process, with every SDK loaded, would be slower. */
answer(async ({ by, text }: ExecRequest): Promise<CommandResult> => {
  const { exitCode, stdout, stderr } = await WAYS[by](text);
  return { exitCode, stdout, stderr };
});
