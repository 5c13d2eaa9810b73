import { type CommandOptions, pathRules, unwrap, type Variables } from "@execenv/core";
import { show, startsAtHome } from "@execenv/core/adapter";
import type { LaneEnv } from "@execenv/lanes";
import { parseDuration } from "../command-line/duration.ts";
import type { SessionFlags, WorkFlags } from "../command-line/flags.ts";
import type { Copier } from "../copy/copy-in.ts";
import { withProgress } from "../output/progress.ts";
import { complain } from "../output/write.ts";
import type { Job } from "./with-lanes.ts";

/** An open env. */
export interface Visit {
  env: LaneEnv;
  /** Whether its workspace is a stored session's. */
  isKept: boolean;
  /** Saves the session, and throws if that fails. */
  leave(this: void): Promise<void>;
}

export async function visit({ catalogue, abortSignal }: Job, { lane, session, wait }: SessionFlags): Promise<Visit> {
  const lanes = catalogue.forOpening(lane);
  const waitMs = wait === undefined ? undefined : parseDuration("--wait", wait);
  const opening = () => lanes.open(lane, { sessionId: session, waitMs, abortSignal });
  const opened = await withProgress(`Opening ${lane ?? lanes.defaultLane}`, opening);
  if (!opened.ok && opened.error.code === "session.busy")
    throw new Error(opened.error.message.replace("waitMs", "--wait 1m"));
  const env = unwrap(opened);
  const isKept = env.session !== undefined && env.session.reason !== "no_store";
  if (env.session && !isKept)
    await complain(`The lane has no "snapshots", so session ${show(session)} keeps no files.`);

  async function leave(): Promise<void> {
    const released = await withProgress(isKept ? "Saving the session" : "Cleaning up", () => lanes.release(env));
    if (!released.ok) throw await (await import("../copy/rescue.ts")).rescue(env, released.error);
  }
  return { env, isKept, leave };
}

/** Opens the lane, brings `--copy` in, and gives `work` the options for its command. A stop saves the session too. */
export async function workIn(
  job: Job,
  flags: WorkFlags,
  work: (env: LaneEnv, options: CommandOptions) => Promise<number>,
): Promise<number> {
  const variables = parseVariables(flags.env);
  const copier = await copierOf(flags, job);
  const place = await visit(job, flags);
  const { env } = place;
  const base = await copier?.(place);
  const rules = pathRules(env.target?.pathStyle ?? "posix");
  const { cwd = base } = flags;
  const isBelowCopy = base !== undefined && cwd && !rules.isAbsolute(cwd) && !startsAtHome(cwd, rules);
  try {
    return await work(env, {
      cwd: isBelowCopy ? rules.anchor(base, cwd) : cwd,
      env: variables,
      abortSignal: job.abortSignal,
    });
  } finally {
    await place.leave();
  }
}

export async function copierOf(flags: WorkFlags, job: Job): Promise<Copier | undefined> {
  if (flags.copy !== undefined) return (await import("../copy/copy-in.ts")).prepareCopy(flags.copy, flags, job);
  if (flags.exclude || flags.gitignore) throw new Error("--exclude and --gitignore are for --copy DIR. Give that too.");
  return undefined;
}

/** A bare name takes our own value, which keeps a secret out of the process list. */
function parseVariables(given: readonly string[] = []): Variables {
  const entries = given.map((text) => {
    const [, name, value = process.env[text]] = /^([A-Za-z_]\w*)(?:=(.*))?$/s.exec(text) ?? [];
    if (name === undefined)
      throw new Error("--env takes NAME=VALUE or NAME, and a name has only letters, digits and _.");
    if (value === undefined)
      throw new Error(`--env ${name} hands on a variable that is not set. Set it, or write ${name}=VALUE.`);
    return [name, value] as const;
  });
  return Object.fromEntries(entries);
}
