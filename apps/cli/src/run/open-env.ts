import { unwrap } from "@execenv/core";
import { show } from "@execenv/core/adapter";
import { explanationOf } from "@execenv/core/internal";
import type { LaneEnv } from "@execenv/lanes";
import { parseDuration } from "../command-line/duration.ts";
import type { SessionFlags } from "../command-line/flags.ts";
import { withProgress } from "../output/progress.ts";
import { printNotice } from "../output/write.ts";
import type { CommandContext } from "./with-lanes.ts";

/** An env that a subcommand has opened. */
export interface OpenedLane {
  env: LaneEnv;
  /** Whether the env has a session on a lane with `snapshots`, so that its workspace is saved. */
  hasStoredSession: boolean;
  /** Saves the session, if any, and destroys the env. Throws if the save fails. */
  release(this: void): Promise<void>;
}

export async function openLane(
  { available, abortSignal }: CommandContext,
  { lane, session, wait }: SessionFlags,
): Promise<OpenedLane> {
  const lanes = available.prepareToOpen(lane);
  const waitMs = wait === undefined ? undefined : parseDuration("--wait", wait);
  const opening = () => lanes.open(lane, { sessionId: session, waitMs, abortSignal });
  const opened = await withProgress(`Opening ${lane ?? lanes.defaultLane}`, opening);
  if (!opened.ok && opened.error.code === "session.busy")
    throw new Error(`${explanationOf(opened.error)} Try again after its release, or pass --wait 1m.`);
  const env = unwrap(opened);
  const hasStoredSession = env.session !== undefined && env.session.reason !== "no_store";
  if (env.session && !hasStoredSession)
    await printNotice(`The lane has no "snapshots", so session ${show(session)} keeps no files.`);

  async function release(): Promise<void> {
    const released = await withProgress(hasStoredSession ? "Saving the session" : "Cleaning up", () =>
      lanes.release(env),
    );
    if (!released.ok) throw await (await import("../copy/rescue.ts")).rescueWorkspace(env, released.error);
  }
  return { env, hasStoredSession, release };
}
