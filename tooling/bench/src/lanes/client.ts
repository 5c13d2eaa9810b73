import { equal } from "node:assert/strict";
import { type ExecutionEnv, unwrap } from "@execenv/core";

export interface CommandResult<Output = string> {
  exitCode?: unknown;
  stdout: Output;
  stderr: Output;
}

/** The calls that an agent makes, implemented with one library. Paths are absolute, and need no quoting. */
export interface Client {
  exec(text: string): Promise<CommandResult>;
  read(path: string): Promise<Uint8Array>;
  write(path: string, content: Buffer): Promise<unknown>;
  size(path: string): Promise<number>;
  /** The names in a folder, in any order. */
  list(path: string): Promise<string[]>;
}

/** One plain exec. With `stdin`, it sends those bytes and then the end of input. */
export type Exec = (argv: string[], stdin?: Buffer) => Promise<CommandResult<Buffer>>;

export function clientByEnv(env: ExecutionEnv): Client {
  return {
    exec: async (text) => unwrap(await env.exec(text)),
    read: async (path) => unwrap(await env.readBinaryFile(path)),
    write: async (path, content) => unwrap(await env.writeFile(path, content)),
    size: async (path) => unwrap(await env.fileInfo(path)).size,
    list: async (path) => unwrap(await env.listDir(path)).map(({ name }) => name),
  };
}

/** A client that implements each call with one exec of the cheapest suitable command. */
export function clientByExec(exec: Exec): Client {
  return {
    exec: (text) => runText(exec, text),
    read: (path) => outputOf(exec, ["cat", path]),
    write: (path, content) => outputOf(exec, ["sh", "-c", `cat >${path}`], content),
    size: async (path) => Number(String(await outputOf(exec, ["stat", "-c", "%s", path]))),
    list: async (path) =>
      String(await outputOf(exec, ["ls", "-1A", path]))
        .split("\n")
        .slice(0, -1),
  };
}

export async function runText(exec: Exec, text: string): Promise<CommandResult> {
  const { exitCode, stdout, stderr } = await exec(["sh", "-c", text]);
  return { exitCode, stdout: stdout.toString(), stderr: stderr.toString() };
}

async function outputOf(exec: Exec, argv: string[], stdin?: Buffer): Promise<Buffer> {
  const { exitCode, stdout, stderr } = await exec(argv, stdin);
  equal(exitCode, 0, stderr.toString());
  return stdout;
}
