import { randomUUID } from "node:crypto";
import { onAbort } from "../abort.ts";
import { OutputBuffer } from "../commands/output-buffer.ts";
import { Supervisor } from "../commands/supervisor.ts";
import { changedVariables } from "../commands/variable-listing.ts";
import type { CommandBackend } from "../contract/command-backend.ts";
import type { Variables } from "../contract/shell.ts";
import { toEnvError } from "../convert-errors.ts";
import { EnvError } from "../errors.ts";
import { decodeName } from "../paths/names.ts";
import { printable } from "../show.ts";

const MAX_SHOWN_OUTPUT = 2000;
const MAX_LISTING_BYTES = 16 * 1024 * 1024;

/** Runs the `init` option's script, and returns the exported variables that it changed. */
export async function runInit(
  init: string,
  commands: CommandBackend,
  cwd: string,
  abortSignal: AbortSignal,
): Promise<Variables> {
  const separator = randomUUID();
  const listing: Uint8Array[] = [];
  let listingBytes = 0;
  const stderr = new OutputBuffer(MAX_SHOWN_OUTPUT);
  const supervisor = new Supervisor((stream, data) => {
    if (stream === "stderr") stderr.add(data);
    else if ((listingBytes += data.length) <= MAX_LISTING_BYTES) listing.push(data);
  });
  const cancel = onAbort(abortSignal, () => supervisor.stop(toEnvError(abortSignal.reason)));
  const { exitCode } = await supervisor
    .run(commands, {
      command: initScript(separator),
      cwd,
      env: {},
      // The script may contain secrets, so it goes through stdin and stays out of the process list.
      stdin: Buffer.from(init),
      mergeStderr: false,
      streaming: false,
    })
    .catch((thrown: unknown) => {
      const error = toEnvError(thrown);
      throw ["spawn_error", "shell_unavailable"].includes(error.code)
        ? initFailure(`could not start. ${error.message}`)
        : error;
    })
    .finally(cancel);

  const [before, after, end] = decodeName(Buffer.concat(listing)).split(`${separator}\n`);
  if (exitCode !== 0 || before === undefined || after === undefined || end === undefined) {
    const output = printable(stderr.finish().text.trim());
    const outcome = exitCode === 0 ? "ended its shell; leave out exit and exec" : `failed with exit code ${exitCode}`;
    throw initFailure(`${outcome}${output ? `: ${output}` : "."}`);
  }
  return changedVariables(before, after);
}

function initScript(separator: string): string {
  const list = `"$_execenv_env" -0 && echo ${separator}`;
  return [
    `_execenv_env=$(command -v env) && _execenv_init=$(cat) && ${list} || exit`,
    `eval "$_execenv_init" </dev/null >&2`,
    `case $? in 0) ${list} ;; *) exit ;; esac`,
  ].join("\n");
}

function initFailure(what: string): EnvError {
  return new EnvError("connect_failed", `The init option ${what}`, { reason: "init_failed", retryable: false });
}
