import type { CommonOptions } from "../contract/common-options.ts";
import { ConfigError, EnvError } from "../errors.ts";
import { pathRules } from "../paths/rules.ts";
import { show, typeName } from "../show.ts";
import { nearest } from "./nearest.ts";
import { expecting, isRecord, type Rule, type Rules, rules } from "./rules.ts";

type RuleSet = Readonly<Record<string, Rule>>;

const absolutePath = expecting(
  "an absolute path on the target",
  (value) => pathRules("posix").isAbsolute(String(value)) || pathRules("win32").isAbsolute(String(value)),
);

/** The rules of the options that every adapter takes. Spread them into an adapter's own. */
export const commonOptionRules: Rules<CommonOptions> = {
  cwd: rules.path,
  homeDir: (value) => rules.path(value) ?? absolutePath(value),
  env: rules.variables,
  shell: rules.path,
  init: rules.string,
  execTimeoutMs: rules.duration,
  connectTimeoutMs: rules.duration,
  leaseMs: rules.duration,
  resume: (value) =>
    isRecord(value) && typeof value.kind === "string" && Number.isInteger(value.version) && Number(value.version) > 0
      ? undefined
      : `must be the handle that suspend gave, an object with a kind and a version, not ${typeName(value)}`,
  logger: expecting("an object such as console", (value) => typeof value === "object" && value !== null),
};

/**
 * Throws a `ConfigError` for an unknown key, a bad value or a missing `required` key. An `undefined` value counts as
 * absent. `subject` names the caller, as in "createSshEnv".
 */
export function checkOptions(
  subject: string,
  options: unknown,
  ruleSet: Readonly<Record<string, Rule>>,
  required: readonly string[] = [],
): void {
  const problem = findProblem(options, ruleSet, required);
  if (problem) throw new ConfigError("config.invalid", `${subject}: ${problem.message}`, { key: problem.key });
}

/** The common options among an adapter's, for `createPosixEnv`. */
export function commonOptionsOf(options: CommonOptions): CommonOptions {
  return Object.fromEntries(Object.entries(options).filter(([name]) => Object.hasOwn(commonOptionRules, name)));
}

/** The rule of an option that is an object of options itself, as `resources` is. */
export function objectOf(ruleSet: Readonly<Record<string, Rule>>, required: readonly string[] = []): Rule {
  return (value) => {
    if (!isRecord(value)) return `must be an object, not ${typeName(value)}`;
    const message = findProblem(value, ruleSet, required)?.message;
    return message && `is not valid: ${message[0]?.toLowerCase()}${message.slice(1).replace(/\.$/, "")}`;
  };
}

/** Throws `invalid` for bad options of a call. Every call takes `abortSignal`. */
export function checkCallOptions(options: unknown, ruleSet: RuleSet): void {
  if (options === undefined) return;
  if (options instanceof AbortSignal) throw invalid("This call takes its signal in options: pass { abortSignal }.");
  const problem = findProblem(options, { ...ruleSet, abortSignal: rules.abortSignal }, []);
  if (problem) throw invalid(problem.message);
}

/** Throws `invalid` for a bad argument of a call. */
export function checkArgument(name: string, value: unknown, rule: Rule): void {
  const problem = rule(value);
  if (problem) throw invalid(`The ${name} ${problem}.`);
}

/** Throws `invalid` for anything but a signal or nothing. */
export function checkSignal(abortSignal: unknown): void {
  if (abortSignal !== undefined) checkArgument("last argument", abortSignal, rules.abortSignal);
}

export function invalid(message: string): EnvError {
  return new EnvError("invalid", message);
}

function findProblem(
  options: unknown,
  ruleSet: RuleSet,
  required: readonly string[],
): { key: string[]; message: string } | undefined {
  if (!isRecord(options)) return { key: [], message: `Options must be an object, not ${typeName(options)}.` };
  for (const [key, value] of Object.entries(options)) {
    const rule = Object.hasOwn(ruleSet, key) ? ruleSet[key] : undefined;
    if (!rule) return { key: [key], message: `Unknown option ${show(key)}. ${suggest(key, Object.keys(ruleSet))}` };
    const problem = value === undefined ? undefined : rule(value);
    if (problem) return { key: [key], message: `Option ${show(key)} ${problem}${problem.endsWith("?") ? "" : "."}` };
  }
  const missing = required.find((key) => options[key] === undefined);
  return missing === undefined ? undefined : { key: [missing], message: `Option ${show(missing)} is required.` };
}

function suggest(key: string, known: readonly string[]): string {
  const match = nearest(key, known);
  return match === undefined ? `The options are ${known.join(", ")}.` : `Did you mean ${show(match)}?`;
}
