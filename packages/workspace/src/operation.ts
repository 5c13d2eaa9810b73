import { EnvError, err, FileError, ok, type Result } from "@execenv/core";
import { checkOptions, messageOf, type Rule, type Rules, rules, throwIfAborted } from "@execenv/core/adapter";
import { Budget, type BudgetOptions, type Coverage } from "./budget.ts";

const budgetRules: Rules<BudgetOptions> = {
  maxEntries: rules.integer(0),
  maxBytes: rules.integer(0),
  timeoutMs: rules.duration,
  abortSignal: rules.abortSignal,
};

/** A public call. `rules` are those of its own options, beside the budget's. */
interface Operation {
  name: string;
  options: BudgetOptions | undefined;
  rules: Readonly<Record<string, Rule>>;
}

/** Checks a job's options, runs it on one budget, and adds its {@link Coverage}. It never throws. */
export async function runOperation<T extends object>(
  { name, options = {}, rules: ownRules }: Operation,
  work: (budget: Budget) => Promise<T>,
): Promise<Result<T & Coverage, FileError>> {
  try {
    if (options instanceof AbortSignal) throw invalid(`${name} takes its signal in options: pass { abortSignal }.`);
    checkOptions(name, options, { ...ownRules, ...budgetRules });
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

/** Throws `invalid` for a bad argument of a job. */
export function checkArgument(name: string, value: unknown, rule: Rule): void {
  const problem = rule(value);
  if (problem) throw invalid(`The ${name} ${problem}.`);
}

/** The rule of an argument that is an env. */
export const envRule: Rule = (value) =>
  typeof value === "object" && value !== null && "walk" in value && "supports" in value
    ? undefined
    : "must be an ExecutionEnv, such as createHostEnv() gives";

function toFileError(thrown: unknown): FileError {
  if (thrown instanceof FileError) return thrown;
  if (!(thrown instanceof EnvError)) return new FileError("unknown", messageOf(thrown), { cause: thrown });
  const { code, message, retryable, mayHaveRun, reason, cause } = thrown;
  return new FileError(code === "config.invalid" ? "invalid" : code, message, { retryable, mayHaveRun, reason, cause });
}
