import { ConfigError, EnvError, type ExecutionEnv, unwrap } from "@execenv/core";
import {
  checkOptions,
  isRecord,
  messageOf,
  type Rules,
  rules,
  settledWithin,
  typeName,
  untilAborted,
} from "@execenv/core/adapter";
import { checkInput, type Definition } from "./definition.ts";
import { Jobs } from "./shell/jobs.ts";
import { ShellState } from "./shell/state.ts";
import { quoted, withNotes } from "./text.ts";
import type { Tool } from "./tool.ts";
import { background } from "./tools/background.ts";
import { edit, write } from "./tools/change.ts";
import { read } from "./tools/read.ts";
import { run } from "./tools/run.ts";
import { glob, grep, list } from "./tools/search.ts";

/** Options of {@link createTools}. */
export interface ToolsOptions {
  /** How much output one answer may have, beside a few lines of notes. 30,000 by default. */
  maxOutputBytes?: number | undefined;
  /** When a `run` hands its command over to the background. No call waits longer for anything else. 45 s by default. */
  backgroundAfterMs?: number | undefined;
}

/** An env, or a function that gives the same one at each call, such as one that is still starting. */
export type EnvSource = ExecutionEnv | (() => Promise<ExecutionEnv>);

const DEFINITIONS = [run, background, read, write, edit, list, glob, grep] as Definition<never>[];

const optionRules: Rules<ToolsOptions> = {
  maxOutputBytes: rules.integer(1000, 2 ** 26),
  backgroundAfterMs: rules.duration,
};

/**
 * An agent's tools on an env. They share a working folder, exported variables and jobs, so make a set for each agent.
 * The env stays the caller's to destroy, which also ends the jobs. Bad arguments throw a `ConfigError`.
 */
export function createTools(source: EnvSource, options: ToolsOptions = {}): Tool[] {
  if (typeof source !== "function" && !(isRecord(source) && typeof source.exec === "function")) {
    throw new ConfigError("config.invalid", `createTools: The first argument must be an env, not ${typeName(source)}.`);
  }
  checkOptions("createTools", options, optionRules);
  // Most MCP clients give a call a minute.
  const { maxOutputBytes: maxBytes = 30_000, backgroundAfterMs = 45_000 } = options;
  const shared = { shell: new ShellState(), jobs: new Jobs(), maxBytes };

  async function connect(): Promise<ExecutionEnv> {
    const env = typeof source === "function" ? await source() : source;
    if (!env.target) unwrap(await env.connect());
    return env;
  }

  async function perform(
    definition: Definition<never>,
    input: unknown,
    abortSignal: AbortSignal | undefined,
  ): Promise<string> {
    const start = performance.now();
    const checked = checkInput(definition, input);
    const connecting = untilAborted(connect(), abortSignal);
    if (!(await settledWithin(connecting, backgroundAfterMs))) {
      throw new Error("The environment is still starting, and nothing was done. Make the call again.");
    }
    const patienceMs = Math.max(backgroundAfterMs - (performance.now() - start), 1);
    const env = await connecting;
    return definition.perform(checked, { ...shared, env, patienceMs, abortSignal }).catch(async (thrown: unknown) => {
      if (abortSignal?.aborted || !(await shared.shell.recover(env))) throw thrown;
      throw new Error(withNotes(describe(thrown), `The working folder is gone, and is ${quoted(env.cwd)} again`));
    });
  }

  return DEFINITIONS.map((definition) => {
    const { name, description, readOnly, parameters, required } = definition;
    return {
      name,
      description,
      readOnly,
      inputSchema: structuredClone({ type: "object", properties: parameters, required, additionalProperties: false }),
      execute: (input, { abortSignal } = {}) =>
        perform(definition, input, abortSignal).then(
          (text) => ({ text, isError: false }),
          (thrown: unknown) => ({ text: describe(thrown), isError: true }),
        ),
    };
  });
}

function describe(thrown: unknown): string {
  return thrown instanceof EnvError && !(thrown instanceof ConfigError)
    ? `${thrown.message} [${thrown.code}]`
    : messageOf(thrown);
}
