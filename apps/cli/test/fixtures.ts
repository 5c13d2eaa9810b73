import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { onTestFinished } from "vitest";

export const BIN = fileURLToPath(new URL("../bin/execenv.js", import.meta.url));

interface Setting {
  /** The files of the folder in which the program runs. */
  files?: Record<string, string>;
  env?: Record<string, string>;
  /** Without it, stdin is /dev/null. `"open"` is a pipe that is left to the test. */
  stdin?: Uint8Array | "open";
}

export function folderWith(files: Record<string, string> = {}): string {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "cli-")));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  for (const [name, content] of Object.entries(files)) writeFileSync(join(folder, name), content);
  return folder;
}

export function configOf(lane: object, rest: object = {}): Record<string, string> {
  return { "execenv.json": JSON.stringify({ version: 1, lanes: { a: lane }, ...rest }) };
}

/** Starts a program in a folder and a process group of its own. Its output is read only once `finish` is called. */
export function start(program: string, args: string[], { files, env, stdin }: Setting = {}) {
  const cwd = folderWith(files);
  const child = spawn(program, args, {
    cwd,
    env: { ...process.env, EXECENV_CONFIG: undefined, XDG_STATE_HOME: folderWith(), BIN, ...env },
    stdio: [stdin ? "pipe" : "ignore", "pipe", "pipe"],
    detached: true,
  });
  onTestFinished(() => void child.kill("SIGKILL"));
  child.stdin?.on("error", () => {});
  if (stdin instanceof Uint8Array) child.stdin?.end(stdin);
  const exited = once(child, "exit").then(([code]) => code);
  const finish = async () => {
    const [bytes, errorBytes, code] = await Promise.all([buffer(child.stdout!), buffer(child.stderr!), exited]);
    return { code, stdout: bytes.toString(), stderr: errorBytes.toString(), bytes, errorBytes, cwd };
  };
  const firstOutput = async () => {
    await once(child.stdout!, "readable");
    return String(child.stdout!.read());
  };
  return { child, cwd, exited, finish, firstOutput };
}

export function execenv(args: string[], setting?: Setting) {
  return start(BIN, args, setting).finish();
}

/** Runs shell text in which `$BIN` is the command. */
export function inShell(text: string, setting?: Setting) {
  return start("bash", ["-c", text], setting).finish();
}
