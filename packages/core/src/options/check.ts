import { withExplanation } from "../convert-errors.ts";
import { ConfigError, EnvError } from "../errors.ts";
import { show, typeName } from "../show.ts";
import { nearest } from "./nearest.ts";
import type { OptionsOf, Rule, RuleSet } from "./rule.ts";
import { isRecord, rules, shaped } from "./rules.ts";

/**
 * Throws a `ConfigError` for an unknown key, a bad value or a missing option. An option is required if its rule is
 * marked so, or if `required` names it. `undefined` counts as absent. `subject` names the caller, as in "createSshEnv".
 */
export function checkOptions(
  subject: string,
  options: unknown,
  ruleSet: Readonly<Record<string, Rule>>,
  required: readonly string[] = [],
): void {
  const problem = findProblem(options, ruleSet, requiredKeys(ruleSet, required));
  if (!problem) return;
  const error = new ConfigError("config.invalid", `${subject}: ${sentence(problem.text)}`, { key: problem.key });
  // The explanation lets the command name its own flag in place of the option.
  throw problem.explanation === undefined ? error : withExplanation(error, problem.explanation);
}

/** The rule of an option that is itself an object of options, such as `resources`. */
export function objectOf<Set extends Readonly<Record<string, Rule>>>(
  ruleSet: Set,
  required: readonly string[] = [],
): Rule<OptionsOf<Set>> {
  const keys = requiredKeys(ruleSet, required);
  return shaped({ kind: "fields", fields: ruleSet, required: keys }, (value) => {
    if (!isRecord(value)) return `must be an object, not ${typeName(value)}`;
    const problem = findProblem(value, ruleSet, keys);
    return problem && `is not valid: ${problem.text}`;
  });
}

/** Throws `invalid` for bad options of a call. Every call takes `abortSignal`. */
export function checkCallOptions(options: unknown, ruleSet: RuleSet): void {
  if (options === undefined) return;
  if (options instanceof AbortSignal) throw invalid("This call takes its signal in options: pass { abortSignal }.");
  const problem = findProblem(options, { ...ruleSet, abortSignal: rules.abortSignal }, []);
  if (problem) throw invalid(sentence(problem.text));
}

/** Throws `invalid` for a bad argument of a call. */
export function checkArgument(name: string, value: unknown, rule: Rule): void {
  const problem = rule(value);
  if (problem) throw invalid(`The ${name} ${problem}.`);
}

/** Throws `invalid` unless the argument is an `AbortSignal` or `undefined`. */
export function checkSignal(abortSignal: unknown): void {
  if (abortSignal !== undefined) checkArgument("last argument", abortSignal, rules.abortSignal);
}

export function invalid(message: string): EnvError {
  return new EnvError("invalid", message);
}

/** The keys whose rules are marked as required, and those in `more`. */
export function requiredKeys(ruleSet: RuleSet, more: readonly string[] = []): string[] {
  return [...new Set([...more, ...Object.keys(ruleSet).filter((key) => ruleSet[key]?.required)])];
}

/** The first problem. Its text has no capital and no final period, so that it can continue a longer sentence. */
function findProblem(
  options: unknown,
  ruleSet: RuleSet,
  required: readonly string[],
): { key: string[]; text: string; explanation?: string } | undefined {
  if (!isRecord(options)) return { key: [], text: `options must be an object, not ${typeName(options)}` };
  for (const key of Object.keys(options)) {
    const rule = Object.hasOwn(ruleSet, key) ? ruleSet[key] : undefined;
    if (!rule) return { key: [key], text: `unknown option ${show(key)}. ${suggest(key, Object.keys(ruleSet))}` };
    const value = options[key];
    const problem = value === undefined ? undefined : rule(value);
    if (problem) return { key: [key], text: `option ${show(key)} ${problem}`, explanation: problem };
  }
  const missing = required.find((key) => options[key] === undefined);
  return missing === undefined ? undefined : { key: [missing], text: `option ${show(missing)} is required` };
}

function suggest(key: string, known: readonly string[]): string {
  const match = nearest(key, known);
  return match === undefined ? `The options are ${known.join(", ")}` : `Did you mean ${show(match)}?`;
}

function sentence(text: string): string {
  return `${text.charAt(0).toUpperCase()}${text.slice(1)}${text.endsWith("?") ? "" : "."}`;
}
