import { onAbort, untilAborted } from "@execenv/core/adapter";
import { Catalogue, type LaneChoice } from "../configuration/available-lanes.ts";
import { withProgress } from "../output/progress.ts";
import { write } from "../output/write.ts";
import { Loss } from "../process/exit.ts";
import { onInterruption } from "../process/signals.ts";

/** What a command works with. */
export interface Job {
  catalogue: Catalogue;
  /** Aborts at Ctrl-C, TERM, HUP and `stop`. */
  abortSignal: AbortSignal;
  /** Ends the job. The first reason decides the message and the exit code. */
  stop(this: void, reason: unknown): void;
  /** Like `write`, but a reader that has stalled cannot hold up a job that was stopped. */
  print(this: void, stream: "stdout" | "stderr", data: string | Uint8Array): Promise<void>;
}

/** Long enough for a command's last words, since TERM becomes KILL after 1 s. */
const LAST_OUTPUT_MS = 2000;

/** Runs `work`, and however it ends, destroys every env before the process may exit. */
export async function withLanes(choice: LaneChoice, work: (job: Job) => Promise<number>): Promise<number> {
  const catalogue = await Catalogue.load(choice);
  const stopped = new AbortController();
  const outOfPatience = new AbortController();
  const stop = (reason: unknown): void => stopped.abort(reason);
  onAbort(stopped.signal, () => setTimeout(() => outOfPatience.abort(), LAST_OUTPUT_MS));

  onInterruption(stop);
  // A fault in a third party's adapter must not pass for the command's exit 1, or leave the command running.
  process.on("uncaughtException", stop);

  const print: Job["print"] = (stream, data) => untilAborted(write(stream, data), outOfPatience.signal);
  let failure: unknown;
  const exitCode = await work({ catalogue, abortSignal: stopped.signal, stop, print }).catch((thrown: unknown) =>
    stop((failure = thrown)),
  );
  await withProgress("Cleaning up", () => catalogue.close());
  if (failure instanceof Loss) throw failure;
  if (exitCode === undefined || stopped.signal.aborted) throw stopped.signal.reason;
  return exitCode;
}
