import { setTimeout as sleep } from "node:timers/promises";
import { EnvError, type ExecutionEnv } from "@execenv/core";
import { ChangeFinder } from "./change-finder.ts";
import { rulesOf } from "./paths.ts";
import { type PiFileError, toPiFileError } from "./results.ts";
import { type PiWatchTarget, takeSnapshot } from "./snapshot.ts";

/** The kinds of pi's `FileChange` that polling gives. */
export type PiFileChange = { kind: "paths"; paths: string[] } | { kind: "failed"; error: PiFileError };

/** pi's `FileWatcher`. */
export interface PiWatcher {
  readonly mode: "polling";
  stop(): Promise<void>;
}

/** Compares snapshots, which works on every target. It answers after the first, so no later change is missed. */
export async function watch(
  env: ExecutionEnv,
  targets: readonly PiWatchTarget[],
  onChange: (change: PiFileChange) => void,
  { intervalMs, abortSignal }: { intervalMs: number; abortSignal: AbortSignal | undefined },
): Promise<PiWatcher> {
  const finder = new ChangeFinder(rulesOf(env), await takeSnapshot(env, targets, abortSignal));
  const stopping = new AbortController();
  const { signal } = stopping;

  function report(change: PiFileChange): void {
    try {
      if (!signal.aborted) onChange(change);
    } catch {
      // A listener's failure is its own, and must not end the coverage.
    }
  }

  async function poll(): Promise<void> {
    while (!signal.aborted) {
      try {
        await sleep(intervalMs, undefined, { signal });
        const paths = finder.next(await takeSnapshot(env, targets, signal));
        if (paths.length > 0) report({ kind: "paths", paths });
      } catch (thrown) {
        // The env reconnects, and the next snapshot shows what happened meanwhile.
        if (thrown instanceof EnvError && thrown.retryable) continue;
        return report({ kind: "failed", error: toPiFileError(thrown) });
      }
    }
  }

  const polling = poll();
  return {
    mode: "polling",
    stop() {
      stopping.abort();
      return polling;
    },
  };
}
