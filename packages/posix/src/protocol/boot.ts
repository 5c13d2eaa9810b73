import { type EnvError, RemoteExecutionError } from "@execenv/core";
import { abortedError, messageOf, onAbort, printable } from "@execenv/core/adapter";
import type { EngineShell, Loss } from "./engine-shell.ts";
import { awaitReply, type Reply, withReply } from "./request.ts";

const MAX_SHOWN_STDERR = 1000;
const CUT = "connection_cut";

/** Turns a bare `sh` into one of the engine's shells, and gives the reply to its first request. */
export async function boot(
  shell: EngineShell,
  program: string,
  firstRequest: string,
  abortSignal: AbortSignal,
): Promise<Reply> {
  let lastWords = "";
  const reply = awaitReply(shell, {
    onRecord(_stream, [name, value]) {
      if (name === "begin") shell.identity = value ?? "";
      if (name === "terminal")
        shell.close(unfit("has a terminal, which changes bytes. Leave out the flag for one (-t)"));
      if (name === "said") shell.close(unfit("has its stderr merged into its stdout. The two must stay apart"));
    },
    onLoss: (output) => (lastWords = output),
  });
  const cancel = onAbort(abortSignal, () => shell.close(abortedError(abortSignal)));
  shell.boot(program, withReply(firstRequest));
  try {
    return await reply;
  } catch (thrown) {
    const error = thrown as EnvError;
    if (error.reason === "overflow" || error.reason === "noise")
      throw unfit("printed over 1 MiB and no reply. Check that the target runs a POSIX sh");
    throw error.code === "transport_lost" ? endedEarly((await shell.ended) ?? {}, lastWords, error) : error;
  } finally {
    cancel();
  }
}

/** Whether a shell did not start because the link broke, and not because it was refused or ended by itself. */
export function wasCut(error: unknown): boolean {
  const { code, reason } = error as EnvError;
  return code === "transport_lost" || reason === CUT;
}

function unfit(problem: string): RemoteExecutionError {
  const message = `The channel to the target's shell ${problem}.`;
  return new RemoteExecutionError("connect_failed", message, { reason: "unfit_channel", retryable: false });
}

function endedEarly({ exitCode, cause: fault }: Loss, lastWords: string, cause: EnvError): RemoteExecutionError {
  const said = printable((lastWords.trim() || (fault ? messageOf(fault) : "")).slice(-MAX_SHOWN_STDERR));
  const detail = said ? ` It said: ${said}` : "";
  if (exitCode === 126 || exitCode === 127) {
    const message = `Could not start "sh" on the target (exit code ${exitCode}). It needs a POSIX shell on its PATH.${detail}`;
    return new RemoteExecutionError("connect_failed", message, { reason: "no_shell", retryable: false });
  }
  const status = exitCode === undefined ? "" : ` (exit code ${exitCode})`;
  const hint = exitCode === 0 && !said ? " Check that it is given our stdin, as with -i." : "";
  // The ssh program exits with 255 when it loses its connection.
  const isCut = exitCode === undefined || exitCode === 255;
  const message = `The target's shell ended before it answered${status}.${hint}${detail}`;
  return new RemoteExecutionError("connect_failed", message, { cause, reason: isCut ? CUT : undefined });
}
