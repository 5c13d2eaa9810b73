import { stat } from "node:fs/promises";
import type { Socket } from "node:net";
import { type CommandListener, type CommandRequest, ExecutionError } from "@execenv/core";
import { fileErrorCode, fileFailure, messageOf, onAbort, printable, show } from "@execenv/core/adapter";
import { fsPath } from "../files/fs-path.ts";
import type { Launcher } from "./launcher.ts";
import type { LauncherPool } from "./launcher-pool.ts";
import { CommandPipes } from "./pipes.ts";
import type { LaunchPlan } from "./plan.ts";
import { signalGroup } from "./signals.ts";

const RESPONSE_TIMEOUT_MS = 2000;

/** Tries launchers until one responds "started". Retrying is safe: without that response, the command has not run. */
export async function startCommand(
  request: CommandRequest,
  plan: LaunchPlan,
  listener: CommandListener,
  pool: LauncherPool,
  heldOutput: Set<Socket>,
): Promise<{ launcher: Launcher; pipes: CommandPipes }> {
  let failure: unknown = new Error(`${plan.kind.shell} exited before it started the command`);
  try {
    for await (const launcher of pool.candidates(plan.kind, request.abortSignal)) {
      const pipes = new CommandPipes(heldOutput);
      let response: string | undefined;
      try {
        await pipes.connect(launcher, request, plan.longText, listener);
        response = await sendRequest(launcher, plan.request, request.abortSignal);
      } catch (thrown) {
        failure = thrown;
      }
      if (response === "started") return { launcher, pipes };
      pipes.close();
      launcher.discard();
      if (response === "unusable-cwd") throw await cwdError(request.cwd);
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

/** Sends the request. The launcher responds at once, unless it got SIGSTOP or its `cd` hangs on a dead mount. */
async function sendRequest(launcher: Launcher, request: Buffer, abortSignal: AbortSignal): Promise<string | undefined> {
  abortSignal.throwIfAborted();
  let timer: NodeJS.Timeout | undefined;
  const killLauncher = (): void => {
    signalGroup(launcher.pid, "KILL");
    launcher.discard();
  };
  // Wait for the response before killing: the command may have started, and should then get TERM before KILL.
  const stopListening = onAbort(abortSignal, () => (timer = setTimeout(killLauncher, RESPONSE_TIMEOUT_MS)));
  try {
    return await launcher.run(request);
  } finally {
    stopListening();
    clearTimeout(timer);
  }
}

async function cwdError(cwd: string): Promise<ExecutionError> {
  const code = await stat(fsPath(`${cwd}/.`)).then(() => "path_changed", fileErrorCode);
  return new ExecutionError("spawn_error", `Cannot start in ${show(cwd)}: ${fileFailure(code).message}.`);
}
