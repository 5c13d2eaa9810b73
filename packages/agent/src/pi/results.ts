import { FileError, type Result } from "@execenv/core";
import { messageOf, throwIfAborted } from "@execenv/core/adapter";
import { toEnvError, tryTask } from "@execenv/core/internal";

/** The part of pi's context that we use. */
export interface PiContext {
  readonly abortSignal: AbortSignal | undefined;
}

/** pi's `FileError`. pi checks its `code`, not its class. */
export interface PiFileError extends Error {
  code:
    | "aborted"
    | "not_found"
    | "permission_denied"
    | "not_directory"
    | "is_directory"
    | "invalid"
    | "not_supported"
    | "unknown";
  path?: string;
}

/** pi's `ExecutionError`. */
export interface PiExecError extends Error {
  code: "aborted" | "timeout" | "shell_unavailable" | "spawn_error" | "callback_error" | "unknown";
  spillPath?: string;
}

/** The result of a file call. It never rejects. */
export type PiFileResult<T> = Promise<Result<T, PiFileError>>;

const FILE_CODES = new Map<string, PiFileError["code"]>([
  ["aborted", "aborted"],
  ["not_found", "not_found"],
  ["permission_denied", "permission_denied"],
  ["policy_denied", "permission_denied"],
  ["read_only", "permission_denied"],
  ["not_directory", "not_directory"],
  ["is_directory", "is_directory"],
  ["invalid", "invalid"],
  ["not_regular_file", "invalid"],
  ["not_supported", "not_supported"],
]);

const EXEC_CODES = new Map<string, PiExecError["code"]>([
  ["aborted", "aborted"],
  ["timeout", "timeout"],
  ["shell_unavailable", "shell_unavailable"],
  ["spawn_error", "spawn_error"],
  ["invalid", "spawn_error"],
  ["policy_denied", "spawn_error"],
  ["callback_error", "callback_error"],
]);

/** Converts an error to pi's. pi has fewer codes, so the original error is kept as `cause`. */
export function toPiFileError(cause: unknown): PiFileError {
  const code = FILE_CODES.get(toEnvError(cause).code) ?? "unknown";
  const pathField = cause instanceof FileError ? { path: cause.path } : {};
  return Object.assign(new Error(messageOf(cause), { cause }), { name: "FileError", code, ...pathField });
}

export function toPiExecError(cause: unknown): PiExecError {
  const code = EXEC_CODES.get(toEnvError(cause).code) ?? "unknown";
  return Object.assign(new Error(messageOf(cause), { cause }), { name: "ExecutionError", code });
}

/** Runs a file call, and converts its value or thrown error to pi's result type. */
export function toPiResult<T>(
  context: PiContext,
  call: (abortSignal: AbortSignal | undefined) => T | Promise<T>,
): PiFileResult<T> {
  return tryTask(async () => {
    throwIfAborted(context.abortSignal);
    return call(context.abortSignal);
  }, toPiFileError);
}

export function closedError(path: string): FileError {
  return new FileError("invalid", "This reader is closed. Open another.", { path });
}
