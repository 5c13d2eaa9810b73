import { setTimeout as sleep } from "node:timers/promises";
import { EnvError, type ExecutionEnv } from "@execenv/core";
import { pathRulesOf } from "@execenv/core/internal";
import { createChangeFinder } from "./change-finder.ts";
import { type PiFileError, toPiFileError } from "./results.ts";
import { type PiWatchTarget, readWatchState } from "./watch-state.ts";

/** The kinds of pi's `FileChange` that polling can report. */
export type PiFileChange = { kind: "paths"; paths: string[] } | { kind: "failed"; error: PiFileError };

/** pi's `FileWatcher`. */
export interface PiWatcher {
  readonly mode: "polling";
  stop(): Promise<void>;
}

/** Watches by polling, which works on every target. It resolves after the first poll, so no later change is missed. */
export async function watch(
  env: ExecutionEnv,
  targets: readonly PiWatchTarget[],
  onChange: (change: PiFileChange) => void,
  { intervalMs, abortSignal }: { intervalMs: number; abortSignal: AbortSignal | undefined },
): Promise<PiWatcher> {
  const findChanges = createChangeFinder(pathRulesOf(env), await readWatchState(env, targets, abortSignal));
  const stopping = new AbortController();
  const { signal } = stopping;

  function report(change: PiFileChange): void {
    try {
      if (!signal.aborted) onChange(change);
    } catch {
      // An error in the listener must not stop the watcher.
    }
  }

  async function poll(): Promise<void> {
    while (!signal.aborted) {
      try {
        await sleep(intervalMs, undefined, { signal });
        const paths = findChanges(await readWatchState(env, targets, signal));
        if (paths.length > 0) report({ kind: "paths", paths });
      } catch (thrown) {
        // The env reconnects by itself, and the next poll finds the changes made in between.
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
