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
import { must, started } from "./expect.ts";

/** An env and a case's own folder on its target. Commands start in that folder. */
export interface Site {
  env: ExecutionEnv;
  /** Absolute, and free of links. */
  dir: string;
  /** A path in the folder, with nothing folded. */
  at: (name: string) => string;
  exec: (command: Command, options?: ExecOptions) => ExecResult<ExecOutput>;
  stream: (command: Command, options?: ExecStreamOptions) => RunningCommand;
  /** The stdout of a command that has to exit with 0. */
  sh: (command: Command, options?: ExecOptions) => Promise<string>;
  /** Asserts that a command exits with 0 and prints exactly this. */
  prints: (command: Command, expected: string, options?: ExecOptions) => Promise<void>;
  /** Whether a command exits with 0. */
  succeeds: (command: Command) => Promise<boolean>;
}

export function createSite(env: ExecutionEnv, dir: string): Site {
  const exec: Site["exec"] = (command, options) => started(env.exec(command, { cwd: dir, ...options }));
  const sh: Site["sh"] = async (command, options) => {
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
