import { failure } from "./connect-failures.ts";
import type { Output } from "./contract/output.ts";
import { ConfigError, EnvError, type ErrorDetails, ExecutionError, messageOf, RemoteExecutionError } from "./errors.ts";
import { err, ok, type Result } from "./result.ts";

/** A registered symbol, so that two copies of this package agree on it. */
const EXPLANATION = Symbol.for("execenv.error.explanation");

/** Whether `thrown` is an `EnvError` with one of these codes. */
export function hasCode(thrown: unknown, ...codes: string[]): boolean {
  return thrown instanceof EnvError && codes.includes(thrown.code);
}

/** Returns an `EnvError` unchanged, and wraps any other value in one with the code `unknown`. */
export function toEnvError(thrown: unknown): EnvError {
  return thrown instanceof EnvError ? thrown : new EnvError("unknown", messageOf(thrown), { cause: thrown });
}

/** Converts anything that was thrown to the error class of calls on the env itself, such as `connect`. */
export function toRemoteError(thrown: unknown): RemoteExecutionError {
  const error = toEnvError(thrown);
  return new RemoteExecutionError(error.code, error.message, detailsOf(error));
}

/** Converts anything that was thrown to the error class of commands. `partial` is the output so far. */
export function toExecutionError(thrown: unknown, partial?: Output): ExecutionError {
  const error = toEnvError(thrown);
  return new ExecutionError(error.code, error.message, { ...detailsOf(error), partial });
}

/** Runs `task` for a public function that never throws. Its error is a `ConfigError` or a `RemoteExecutionError`. */
export function toResult<T>(task: () => Promise<T>): Promise<Result<T, ConfigError | RemoteExecutionError>> {
  return tryTask(task, (thrown) => {
    if (thrown instanceof ConfigError || thrown instanceof RemoteExecutionError) return thrown;
    return thrown instanceof EnvError
      ? toRemoteError(thrown)
      : failure("unknown", messageOf(thrown), { cause: thrown });
  });
}

/** Runs `task`, and returns its value or its converted error as a `Result`. */
export async function tryTask<T, E>(task: () => Promise<T>, convert: (thrown: unknown) => E): Promise<Result<T, E>> {
  try {
    return ok(await task());
  } catch (thrown) {
    return err(convert(thrown));
  }
}

/** The fields to pass on when an error is converted to another class, or gets another code or message. */
export function detailsOf({ retryable, mayHaveRun, reason, cause }: EnvError): ErrorDetails {
  return { retryable, mayHaveRun, reason, cause };
}

/**
 * Records what went wrong, without the name of the call before it or the advice after it. An outer layer can then
 * build a message of its own from `explanationOf(error)`, and never has to edit `error.message`.
 */
export function withExplanation<E extends EnvError>(error: E, explanation: string): E {
  return Object.defineProperty(error, EXPLANATION, { value: explanation });
}

/** What `withExplanation` recorded, or else the whole message. */
export function explanationOf(error: EnvError): string {
  return EXPLANATION in error ? String(error[EXPLANATION]) : error.message;
}

/** Adds a full stop to text that does not end as a sentence. */
export function asSentence(text: string): string {
  return /[.?]$/.test(text) ? text : `${text}.`;
}
