import assert from "node:assert/strict";
import type {
  Command,
  ExecOptions,
  ExecOutput,
  ExecResult,
  ExecStreamOptions,
  ExecutionEnv,
  RunningCommand,
} from "@execenv/core";
import { show } from "@execenv/core/adapter";
import { awaitedLater, must } from "./expect.ts";

/** An env and a case's private folder on its target, with helpers that run commands in that folder. */
export interface Fixture {
  env: ExecutionEnv;
  /** The folder's absolute path, without symbolic links. */
  dir: string;
  /** Joins a name to `dir`, without normalising `.` or `..`. */
  at: (name: string) => string;
  exec: (command: Command, options?: ExecOptions) => ExecResult<ExecOutput>;
  stream: (command: Command, options?: ExecStreamOptions) => RunningCommand;
  /** Asserts that a command exits with 0, and returns its stdout. */
  sh: (command: Command, options?: ExecOptions) => Promise<string>;
  /** Asserts that a command exits with 0 and prints exactly this. */
  prints: (command: Command, expected: string, options?: ExecOptions) => Promise<void>;
  /** Whether a command exits with 0. */
  succeeds: (command: Command) => Promise<boolean>;
}

export function createFixture(env: ExecutionEnv, dir: string): Fixture {
  const exec: Fixture["exec"] = (command, options) => awaitedLater(env.exec(command, { cwd: dir, ...options }));
  const sh: Fixture["sh"] = async (command, options) => {
    const { exitCode, stdout, stderr } = await must(exec(command, options));
    if (exitCode !== 0) assert.fail(`${show(String(command))} exited with ${exitCode}: ${show(stderr || stdout)}.`);
    return stdout;
  };
  return {
    env,
    dir,
    exec,
    sh,
    at: (name) => `${dir}/${name}`,
    stream: (command, options) => env.execStream(command, { cwd: dir, ...options }),
    prints: async (command, expected, options) => assert.equal(await sh(command, options), expected),
    succeeds: async (command) => (await must(exec(command))).exitCode === 0,
  };
}
