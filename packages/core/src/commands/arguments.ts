import { constants } from "node:os";
import type { Abortable } from "../contract/results.ts";
import type {
  BackgroundOptions,
  CommandOptions,
  ExecOptions,
  ExecStreamOptions,
  PollOptions,
} from "../contract/shell.ts";
import { checkArgument, checkCallOptions } from "../options/check.ts";
import { expecting, type Rule, type RuleSet, type Rules } from "../options/rule.ts";
import { exceeds, isRecord, rules } from "../options/rules.ts";
import { typeName } from "../show.ts";

const MAX_TEXT_BYTES = 4 * 1024 * 1024;
/** The kernel stores a terminal's rows and columns in 16 bits each. */
const MAX_TERMINAL_CELLS = 65_535;

type CallRules<T> = Rules<Omit<T, keyof Abortable>>;

const commandRule: Rule = (value) => {
  if (Array.isArray(value)) return rules.argv(value);
  if (typeof value !== "string") return `must be shell text or a list of arguments, not ${typeName(value)}`;
  return (
    rules.string(value) ??
    (exceeds(value, MAX_TEXT_BYTES) ? "is over 4 MiB; write it to a file and run that" : undefined)
  );
};

export const terminalSize: Rule = expecting(
  "{ cols, rows }, both whole numbers from 1 to 65535",
  (value) =>
    isRecord(value) &&
    [value.cols, value.rows].every(
      (count) => Number.isInteger(count) && Number(count) > 0 && Number(count) <= MAX_TERMINAL_CELLS,
    ),
);

export const signalName: Rule = expecting(
  'the name of a signal, such as "SIGINT"',
  (value) => typeof value === "string" && Object.hasOwn(constants.signals, `SIG${bareSignalName(value)}`),
);

const commandOptionRules: CallRules<CommandOptions> = {
  cwd: rules.path,
  env: rules.variables,
  timeoutMs: rules.duration,
  idleTimeoutMs: rules.duration,
  mergeStderr: rules.boolean,
};

export const execOptionRules: CallRules<ExecOptions> = {
  ...commandOptionRules,
  stdin: rules.content,
  maxOutputBytes: rules.integer(0),
  onStdout: rules.callback,
  onStderr: rules.callback,
};

export const streamOptionRules: CallRules<ExecStreamOptions> = {
  ...commandOptionRules,
  stdin: (value) => (value === "pipe" ? undefined : 'must be "pipe"; send the input with write()'),
  pty: terminalSize,
};

export const backgroundOptionRules: CallRules<BackgroundOptions> = { cwd: rules.path, env: rules.variables };

export const pollOptionRules: CallRules<PollOptions> = {
  cursor: rules.text,
  waitMs: expecting("a finite number of milliseconds, 0 or more", (value) => value === 0 || !rules.duration(value)),
};

export function checkCommand(command: unknown, options: unknown, optionRules: RuleSet): void {
  checkArgument("command", command, commandRule);
  checkCallOptions(options, optionRules);
}

/** "SIGINT" and "INT" both give "INT". */
export function bareSignalName(name: string): string {
  return name.replace(/^SIG/, "");
}
