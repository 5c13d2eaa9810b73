import { stat } from "node:fs/promises";
import type { Socket } from "node:net";
import { ExecutionError } from "@execenv/core";
import {
  type CommandListener,
  type CommandRequest,
  fileErrorCode,
  fileFailure,
  messageOf,
  onAbort,
  printable,
  show,
} from "@execenv/core/adapter";
import { native } from "../files/native-path.ts";
import type { Launcher } from "./launcher.ts";
import type { LauncherPool } from "./launcher-pool.ts";
import { Pipes } from "./pipes.ts";
import type { Plan } from "./plan.ts";
import { signalGroup } from "./signals.ts";

const ANSWER_LIMIT_MS = 2000;

/** Hands a command to launchers until one has started it. One that does not say so has not run it. */
export async function startCommand(
  request: CommandRequest,
  plan: Plan,
  listener: CommandListener,
  pool: LauncherPool,
  heldOutput: Set<Socket>,
): Promise<{ launcher: Launcher; pipes: Pipes }> {
  let failure: unknown = new Error(`${plan.kind.shell} ended at once`);
  try {
    for await (const launcher of pool.candidates(plan.kind, request.abortSignal)) {
      const pipes = new Pipes(heldOutput);
      let answer: string | undefined;
      try {
        await pipes.connect(launcher, request, plan.longText, listener);
        answer = await run(launcher, plan.request, request.abortSignal);
      } catch (thrown) {
        failure = thrown;
      }
      if (answer === "started") return { launcher, pipes };
      pipes.close();
      launcher.discard();
      if (answer === "unusable-cwd") throw await unusableCwd(request.cwd);
    }
  } catch (thrown) {
    if (thrown instanceof ExecutionError) throw thrown;
    failure = thrown;
  }
  throw new ExecutionError(
    "spawn_error",
    `Cannot start a process: ${printable(messageOf(failure))}. Check this user's limits on processes and open files.`,
    { cause: failure, retryable: true },
  );
}

/** A launcher answers at once, unless it has been stopped or its `cd` hangs on a dead mount. */
async function run(launcher: Launcher, request: Buffer, abortSignal: AbortSignal): Promise<string | undefined> {
  abortSignal.throwIfAborted();
  let timer: NodeJS.Timeout | undefined;
  const giveUp = (): void => {
    signalGroup(launcher.pid, "KILL");
    launcher.discard();
  };
  // Until the answer has had time to come, the command may be running, and is owed its TERM.
  const stopListening = onAbort(abortSignal, () => (timer = setTimeout(giveUp, ANSWER_LIMIT_MS)));
  try {
    return await launcher.run(request);
  } finally {
    stopListening();
    clearTimeout(timer);
  }
}

async function unusableCwd(cwd: string): Promise<ExecutionError> {
  const code = await stat(native(`${cwd}/.`)).then(() => "path_changed", fileErrorCode);
  return new ExecutionError("spawn_error", `Cannot start in ${show(cwd)}: ${fileFailure(code).message}.`);
}
