import { randomUUID } from "node:crypto";
import type { Variables } from "@execenv/core";
import { decodeName } from "@execenv/core/adapter";

/** Only the command gets its own values of these, which might lead our tools astray. */
const SHIELDED = ["PATH", "TMPDIR"];
const MAX_COMMAND_LENGTH = 4 * 1024 * 1024;

interface Script {
  text: string;
  env: Variables;
  /** From its stderr, the listings of `env -0` before and after the command. There are none after an `exec` or a kill. */
  listingsIn(stderr: Uint8Array): [before: string, after: string] | undefined;
}

/**
 * Wraps a command so that all its output is stdout, and stderr tells what it has exported. The listings pass through a
 * file in `folder`, since a command may redirect any descriptor.
 * It is one line, so that errors have the command's own line numbers.
 */
export function wrap(command: string, variables: Variables, folder: string | undefined): Script {
  // The env would refuse it too, but only after quoting had made it many times as long.
  if (command.length > MAX_COMMAND_LENGTH) {
    throw new Error("The command is over 4 MiB. Write it to a file, and run that.");
  }
  const mark = randomUUID();
  const shielded = SHIELDED.filter((name) => variables[name] !== undefined);
  const list = `(set +e; umask 077; export PWD; { "$_execenv_env" -0 && echo ${mark}; } >>"$_execenv_file")`;
  // The command's own trap may replace ours, so its end is noted either way.
  const noteEnd = `{ [ "\${_execenv_noted-}" ] || ${list} || :; _execenv_noted=yes; } 2>/dev/null`;
  const steps = [
    "_execenv_newline=$_execenv_line_end; unset _execenv_line_end",
    "_execenv_env=$(command -v env)",
    folder === undefined
      ? "_execenv_file=$(mktemp) || _execenv_file=/dev/null"
      : `_execenv_file=${quote(`${folder}/${mark}`)}`,
    `trap '[ "$_execenv_file" = /dev/null ] || rm -f "$_execenv_file"' EXIT`,
    "trap 'exit 143' TERM",
    "( :",
    ...shielded.map((name) =>
      variables[name] === null ? `unset ${name}` : `export ${name}="$_execenv_${name}"; unset _execenv_${name}`,
    ),
    `${list} 2>/dev/null`,
    `trap '${noteEnd}' EXIT`,
    `eval ${quote(command)}`,
    `{ _execenv_status=$?; set +x; } 2>/dev/null`,
    noteEnd,
    'exit "$_execenv_status" ) 2>&1',
    "_execenv_status=$?",
    `{ echo ${mark}; cat "$_execenv_file"; } >&2`,
    'exit "$_execenv_status"',
  ];
  return {
    text: steps.join("; "),
    env: {
      ...Object.fromEntries(
        Object.entries(variables).map(([name, value]) => [shielded.includes(name) ? `_execenv_${name}` : name, value]),
      ),
      _execenv_line_end: "\n",
    },
    listingsIn(stderr) {
      const [, before, after, end] = decodeName(Buffer.from(stderr)).split(`${mark}\n`);
      return before === undefined || after === undefined || end === undefined ? undefined : [before, after];
    },
  };
}

function quote(text: string): string {
  return `'${text.replaceAll("'", "'\\''").replaceAll("\n", `'"$_execenv_newline"'`)}'`;
}
