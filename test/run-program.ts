import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";

/** Runs a program with no input and gives its stdout. Unless it exits with 0, it rejects with all that it printed. */
export async function runProgram(
  [program, ...args]: string[],
  options: { cwd: string; env?: NodeJS.ProcessEnv; timeout?: number },
) {
  const child = spawn(program!, args, { timeout: 50_000, ...options, stdio: ["ignore", "pipe", "pipe"] });
  const [stdout, stderr, [code, signal]] = await Promise.all([
    text(child.stdout),
    text(child.stderr),
    once(child, "close"),
  ]);
  if (code !== 0) throw new Error(`${[program, ...args].join(" ")} ended with ${code ?? signal}.\n${stdout}${stderr}`);
  return stdout;
}
