import { randomUUID } from "node:crypto";
import type { Variables } from "@execenv/core";
import { decodeName } from "@execenv/core/adapter";

export interface Script {
  text: string;
  env: Variables;
  /** From its stderr, the listings of `env -0` before and after the command. There are none after an `exec` or a kill. */
  listingsIn(stderr: Uint8Array): [before: string, after: string] | undefined;
}

/**
 * Wraps a command so that all its output is stdout, and stderr tells what it has exported. The listings pass through a
 * file, since a command may redirect any descriptor. It is one line, so that errors have the command's own line numbers.
 */
export function wrap(command: string, { PATH, ...variables }: Variables): Script {
  const mark = randomUUID();
  const list = `(set +e; umask 077; export PWD; { "$_execenv_env" -0 && echo ${mark}; } >>"$_execenv_file")`;
  // The command's own trap may replace ours, so its end is noted either way.
  const noteEnd = `{ [ "\${_execenv_noted-}" ] || ${list} || :; _execenv_noted=yes; } 2>/dev/null`;
  const steps = [
    "_execenv_newline=$_execenv_line_end; unset _execenv_line_end",
    "_execenv_env=$(command -v env)",
    "_execenv_file=$(mktemp) || _execenv_file=/dev/null",
    `trap '[ "$_execenv_file" = /dev/null ] || rm -f "$_execenv_file"' EXIT`,
    "trap 'exit 143' TERM",
    // Only the command gets its PATH, on which our own tools may not be.
    `( ${PATH === undefined ? ":" : PATH === null ? "unset PATH" : 'export PATH="$_execenv_path"; unset _execenv_path'}`,
    `${list} 2>/dev/null`,
    `trap '${noteEnd}' EXIT`,
    `eval '${command.replaceAll("'", "'\\''").replaceAll("\n", `'"$_execenv_newline"'`)}'`,
    `{ _execenv_status=$?; set +x; } 2>/dev/null`,
    noteEnd,
    'exit "$_execenv_status" ) 2>&1',
    "_execenv_status=$?",
    `{ echo ${mark}; cat "$_execenv_file"; } >&2`,
    'exit "$_execenv_status"',
  ];
  return {
    text: steps.join("; "),
    env: { ...variables, _execenv_line_end: "\n", ...(typeof PATH === "string" && { _execenv_path: PATH }) },
    listingsIn(stderr) {
      const [, before, after, end] = decodeName(Buffer.from(stderr)).split(`${mark}\n`);
      return before === undefined || after === undefined || end === undefined ? undefined : [before, after];
    },
  };
}
