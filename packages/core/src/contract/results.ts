import type { ExecutionError, FileError, RemoteExecutionError } from "../errors.ts";
import type { Result } from "../result.ts";

/** The result of a file call. It never rejects. */
export type FileResult<T> = Promise<Result<T, FileError>>;

/** The result of a call that runs or controls a command. It never rejects. */
export type ExecResult<T> = Promise<Result<T, ExecutionError>>;

/** The result of a call on the env itself, such as `connect`. It never rejects. */
export type EnvResult<T> = Promise<Result<T, RemoteExecutionError>>;

/** Every options object takes a signal. An unknown option is `invalid`, before any I/O. */
export interface Abortable {
  /** Ends the call with `aborted`. A signal that is already aborted does so before any I/O. */
  abortSignal?: AbortSignal | undefined;
}
