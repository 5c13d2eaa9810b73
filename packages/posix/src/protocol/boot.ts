import { type EnvError, RemoteExecutionError } from "@execenv/core";
import { abortedError, messageOf, onAbort, printable } from "@execenv/core/adapter";
import { permanentFailure } from "@execenv/core/internal";
import type { BootScript, ChannelLoss, EngineShell } from "./engine-shell.ts";
import { awaitReply, type Reply, withReply } from "./request.ts";

const MAX_SHOWN_OUTPUT = 1000;
const CONNECTION_CUT = "connection_cut";

/** Turns a bare `sh` into one of the engine's shells, and returns the reply to its first request. */
export async function boot(shell: EngineShell, script: BootScript, abortSignal: AbortSignal): Promise<Reply> {
  let lastOutput = "";
  const reply = awaitReply(shell, {
    onRecord(_stream, [name, value]) {
      if (name === "begin") shell.identity = value ?? "";
      if (name === "terminal")
        shell.close(unfitChannel("has a terminal, which changes bytes. Leave out the flag for one (-t)"));
      // awaitReply only passes this record on if it has arrived on stdout.
      if (name === "stderr_done")
        shell.close(unfitChannel("has its stderr merged into its stdout. The two must stay apart"));
    },
    onLoss: (output) => (lastOutput = output),
  });
  const cancel = onAbort(abortSignal, () => shell.close(abortedError(abortSignal)));
  shell.sendBootScript({ ...script, firstRequest: withReply(script.firstRequest) });
  try {
    return await reply;
  } catch (thrown) {
    const error = thrown as EnvError;
    if (error.reason === "overflow" || error.reason === "noise")
      throw unfitChannel("printed over 1 MiB and no reply. Check that the target runs a POSIX sh");
    throw error.code === "transport_lost" ? endedEarly((await shell.ended) ?? {}, lastOutput, error) : error;
  } finally {
    cancel();
  }
}

/** Whether a shell failed to boot because the connection broke, and not because it was refused or exited by itself. */
export function isConnectionCut(error: unknown): boolean {
  const { code, reason } = error as EnvError;
  return code === "transport_lost" || reason === CONNECTION_CUT;
}

function unfitChannel(problem: string): RemoteExecutionError {
  return permanentFailure("unfit_channel", `The channel to the target's shell ${problem}.`);
}

function endedEarly(loss: ChannelLoss, lastOutput: string, cause: EnvError): RemoteExecutionError {
  const { exitCode } = loss;
  const output = printable((lastOutput.trim() || (loss.cause ? messageOf(loss.cause) : "")).slice(-MAX_SHOWN_OUTPUT));
  const detail = output ? ` It said: ${output}` : "";
  if (exitCode === 126 || exitCode === 127) {
    const message = `Could not start "sh" on the target (exit code ${exitCode}). It needs a POSIX shell on its PATH.${detail}`;
    return permanentFailure("no_shell", message);
  }
  const status = exitCode === undefined ? "" : ` (exit code ${exitCode})`;
  const hint = exitCode === 0 && !output ? " Check that it is given our stdin, as with -i." : "";
  // The ssh program exits with 255 when it loses its connection.
  const isCut = exitCode === undefined || exitCode === 255;
  const message = `The target's shell ended before it answered${status}.${hint}${detail}`;
  return new RemoteExecutionError("connect_failed", message, { cause, reason: isCut ? CONNECTION_CUT : undefined });
}
