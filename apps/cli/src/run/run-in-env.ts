import type { CommandOptions, RunningCommand, Variables } from "@execenv/core";
import { startsAtHome } from "@execenv/core/adapter";
import { pathRulesOf } from "@execenv/core/internal";
import type { LaneEnv } from "@execenv/lanes";
import type { WorkFlags } from "../command-line/flags.ts";
import type { Copier } from "../copy/copy-in.ts";
import { openLane } from "./open-env.ts";
import type { CommandContext } from "./with-lanes.ts";

/** Opens the lane, does `--copy`, and calls `work`. The session is saved even after an error or a signal. */
export async function runInEnv(
  context: CommandContext,
  flags: WorkFlags,
  work: (env: LaneEnv, options: CommandOptions) => Promise<number>,
): Promise<number> {
  const variables = parseVariables(flags.env);
  const copier = await prepareCopyIfAsked(flags, context);
  const opened = await openLane(context, flags);
  const { env } = opened;
  const copyFolder = await copier?.(opened);
  const rules = pathRulesOf(env);
  const { cwd = copyFolder } = flags;
  const isInCopy = copyFolder !== undefined && cwd && !rules.isAbsolute(cwd) && !startsAtHome(cwd, rules);
  try {
    return await work(env, {
      cwd: isInCopy ? rules.anchor(copyFolder, cwd) : cwd,
      env: variables,
      abortSignal: context.abortSignal,
    });
  } finally {
    await opened.release();
  }
}

export async function prepareCopyIfAsked(flags: WorkFlags, context: CommandContext): Promise<Copier | undefined> {
  if (flags.copy !== undefined) return (await import("../copy/copy-in.ts")).prepareCopy(flags.copy, flags, context);
  if (flags.exclude || flags.gitignore) throw new Error("--exclude and --gitignore are for --copy DIR. Give that too.");
  return undefined;
}

/** `--env NAME` takes the value from this process's environment, which keeps a secret out of the process list. */
function parseVariables(given: readonly string[] = []): Variables {
  const entries = given.map((text) => {
    const [, name, value = process.env[text]] = /^([A-Za-z_]\w*)(?:=(.*))?$/s.exec(text) ?? [];
    if (name === undefined)
      throw new Error("--env takes NAME=VALUE or NAME, and a name has only letters, digits and _.");
    if (value === undefined)
      throw new Error(`--env ${name} passes on a variable that is not set. Set it, or write ${name}=VALUE.`);
    return [name, value] as const;
  });
  return Object.fromEntries(entries);
}

/** Prints a command's output as it arrives, and returns its exit code. */
export async function relayOutput(running: RunningCommand, print: CommandContext["print"]): Promise<number> {
  for await (const event of running) {
    if (event.type === "stdout" || event.type === "stderr") await print(event.type, event.data);
    else if (event.type === "exit") return event.exitCode;
    else if (event.type === "error") throw event.error;
  }
  throw new Error("The command ended without an exit status.");
}
