import { randomUUID } from "node:crypto";
import type { Variables } from "@execenv/core";
import { decodeName } from "@execenv/core/adapter";
import { quoteOnOneLine } from "@execenv/core/internal";

/** Variables that are set only for the command itself, as they could break the wrapper's `env`, `rm` and `mktemp`. */
const DEFERRED_VARIABLES = ["PATH", "TMPDIR"];
const MAX_COMMAND_LENGTH = 4 * 1024 * 1024;

interface Script {
  text: string;
  env: Variables;
  /** Extracts the output of `env -0` from before and after the command. It is missing after an `exec` or a kill. */
  parseEnvListings(stderr: Uint8Array): [before: string, after: string] | undefined;
}

/**
 * Wraps a command so that all its output goes to stdout, and stderr reports its exported variables. The variables go
 * through a file in `folder`, because the command may redirect any descriptor. The script is a single line, so that the
 * line numbers in shell errors are those of the command.
 */
export function wrapCommand(command: string, variables: Variables, folder: string | undefined): Script {
  // The env would reject it too, but only after quoting had made it many times longer.
  if (command.length > MAX_COMMAND_LENGTH) {
    throw new Error("The command is over 4 MiB. Write it to a file, and run that.");
  }
  const quote = (text: string): string => quoteOnOneLine(text, "_execenv_newline");
  const mark = randomUUID();
  const deferred = DEFERRED_VARIABLES.filter((name) => variables[name] !== undefined);
  const list = `(set +e; umask 077; export PWD; { "$_execenv_env" -0 && echo ${mark}; } >>"$_execenv_file")`;
  // Runs from our EXIT trap and also after the command, because the command may replace the trap.
  const listAtEnd = `{ [ "\${_execenv_noted-}" ] || ${list} || :; _execenv_noted=yes; } 2>/dev/null`;
  const steps = [
    "_execenv_newline=$_execenv_line_end; unset _execenv_line_end",
    "_execenv_env=$(command -v env)",
    folder === undefined
      ? "_execenv_file=$(mktemp) || _execenv_file=/dev/null"
      : `_execenv_file=${quote(`${folder}/${mark}`)}`,
    `trap '[ "$_execenv_file" = /dev/null ] || rm -f "$_execenv_file"' EXIT`,
    "trap 'exit 143' TERM",
    "( :",
    ...deferred.map((name) =>
      variables[name] === null ? `unset ${name}` : `export ${name}="$_execenv_${name}"; unset _execenv_${name}`,
    ),
    `${list} 2>/dev/null`,
    `trap '${listAtEnd}' EXIT`,
    `eval ${quote(command)}`,
    `{ _execenv_status=$?; set +x; } 2>/dev/null`,
    listAtEnd,
    'exit "$_execenv_status" ) 2>&1',
    "_execenv_status=$?",
    `{ echo ${mark}; cat "$_execenv_file"; } >&2`,
    'exit "$_execenv_status"',
  ];
  return {
    text: steps.join("; "),
    env: {
      ...Object.fromEntries(
        Object.entries(variables).map(([name, value]) => [deferred.includes(name) ? `_execenv_${name}` : name, value]),
      ),
      _execenv_line_end: "\n",
    },
    parseEnvListings(stderr) {
      const [, before, after, end] = decodeName(Buffer.from(stderr)).split(`${mark}\n`);
      return before === undefined || after === undefined || end === undefined ? undefined : [before, after];
    },
  };
}
