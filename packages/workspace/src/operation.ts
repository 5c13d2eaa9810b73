import { err, FileError, ok, type Result } from "@execenv/core";
import { checkOptions, type Rule, rules, throwIfAborted } from "@execenv/core/adapter";
import { detailsOf, type RuleSet, toEnvError } from "@execenv/core/internal";
import { Budget, type BudgetOptions, budgetRules, type Coverage } from "./budget.ts";

/** One call of a public function, such as `grep`. */
interface Operation {
  name: string;
  options: BudgetOptions | undefined;
  rules: RuleSet;
}

/** Validates an operation's options, runs it with a `Budget`, and adds {@link Coverage} to its result. Never throws. */
export async function runOperation<T extends object>(
  { name, options = {}, rules: ownRules }: Operation,
  work: (budget: Budget) => Promise<T>,
): Promise<Result<T & Coverage, FileError>> {
  try {
    if (options instanceof AbortSignal) throw invalid(`${name} takes its signal in options: pass { abortSignal }.`);
    checkOptions(name, options, { ...ownRules, ...budgetRules, abortSignal: rules.abortSignal });
    throwIfAborted(options.abortSignal);
    using budget = new Budget(options);
    return ok({ ...(await work(budget)), ...budget.coverage() });
  } catch (thrown) {
    return err(toFileError(thrown));
  }
}

export function invalid(message: string): FileError {
  return new FileError("invalid", message);
}

/** Throws `invalid` if a positional argument breaks its rule. */
export function checkArgument(name: string, value: unknown, rule: Rule): void {
  const problem = rule(value);
  if (problem) throw invalid(`The ${name} ${problem}.`);
}

/** Validates an argument that must be an env. */
export const envRule: Rule = (value) =>
  typeof value === "object" && value !== null && "walk" in value && "supports" in value
    ? undefined
    : "must be an ExecutionEnv, such as createHostEnv() gives";

function toFileError(thrown: unknown): FileError {
  if (thrown instanceof FileError) return thrown;
  const error = toEnvError(thrown);
  return new FileError(error.code === "config.invalid" ? "invalid" : error.code, error.message, detailsOf(error));
}
