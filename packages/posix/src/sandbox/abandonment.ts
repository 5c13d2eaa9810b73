import type { SandboxInfo } from "@execenv/core/adapter";
import { livenessOf } from "@execenv/core/internal";
import { LAPSED_EXIT_CODE } from "./layout.ts";
import { PROCESS_LABEL } from "./ownership.ts";

/** An owner on another machine has this long to find its sandbox stopped, and to remove it itself. */
const STOPPED_PATIENCE_MS = 24 * 3600 * 1000;

/** What a back end says of a sandbox that is not paused. */
export interface Evidence {
  labels: Readonly<Record<string, string>>;
  /** For one that has ended or has never started: since when, and how it ended. */
  stopped?: { sinceMs: number; exitCode?: number | undefined } | undefined;
  /** Whether it is certain that nobody has taken the sandbox over from its creator. It is asked only if that is dead. */
  isStillCreators(): boolean | Promise<boolean>;
}

/** Decides whether a sandbox's owner is gone. In doubt, it is not. */
export async function judgeOwner(evidence: Evidence): Promise<Pick<SandboxInfo, "state" | "reason">> {
  const { labels, stopped } = evidence;
  const creator = livenessOf(labels[PROCESS_LABEL]);
  if (creator === "alive") return { state: "owned" };
  if (stopped?.exitCode === LAPSED_EXIT_CODE) return { state: "abandoned", reason: "lease_lapsed" };
  if (creator === "dead" && (await evidence.isStillCreators())) return { state: "abandoned", reason: "owner_died" };
  const isStale = stopped && Date.now() - stopped.sinceMs > STOPPED_PATIENCE_MS;
  return isStale ? { state: "abandoned", reason: "stopped" } : { state: "owned" };
}
