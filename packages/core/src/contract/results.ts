import type { ExecutionError, FileError, RemoteExecutionError } from "../errors.ts";
import type { Result } from "../result.ts";

/** The answer of a file call. It never rejects. */
export type FileResult<T> = Promise<Result<T, FileError>>;

/** The answer of a call about a command. It never rejects. */
export type ExecResult<T> = Promise<Result<T, ExecutionError>>;

/** The answer of a call about the env itself. It never rejects. */
export type EnvResult<T> = Promise<Result<T, RemoteExecutionError>>;

/** Every options object takes a signal. An unknown option is `invalid`, before any I/O. */
export interface Abortable {
  /** Ends the call with `aborted`. A signal that is already aborted does so before any I/O. */
  abortSignal?: AbortSignal | undefined;
}
