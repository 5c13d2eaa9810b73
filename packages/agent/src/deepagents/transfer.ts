import { EnvError, type ExecutionEnv, unwrap } from "@execenv/core";
import { locate } from "./places.ts";

/** deepagents' `FileOperationError`. */
export type TransferError = "file_not_found" | "permission_denied" | "is_directory" | "invalid_path";

/** How one file's transfer went. */
export interface Transfer {
  path: string;
  error: TransferError | null;
}

/** The same, with what was read. */
export interface Download extends Transfer {
  content: Uint8Array | null;
}

const CODES = new Map<string, TransferError>([
  ["not_found", "file_not_found"],
  ["permission_denied", "permission_denied"],
  ["policy_denied", "permission_denied"],
  ["read_only", "permission_denied"],
  ["is_directory", "is_directory"],
  ["invalid", "invalid_path"],
  ["not_directory", "invalid_path"],
  ["not_regular_file", "invalid_path"],
  ["name_too_long", "invalid_path"],
  ["symlink_loop", "invalid_path"],
]);

export async function upload(env: ExecutionEnv, path: string, content: Uint8Array): Promise<Transfer> {
  try {
    unwrap(await env.writeFile((await locate(env, path)).path, content));
    return { path, error: null };
  } catch (thrown) {
    return { path, error: verdictOf(thrown) };
  }
}

export async function download(env: ExecutionEnv, path: string): Promise<Download> {
  try {
    return { path, content: unwrap(await env.readBinaryFile((await locate(env, path)).path)), error: null };
  } catch (thrown) {
    return { path, content: null, error: verdictOf(thrown) };
  }
}

/** Every code is a verdict on the path, so any other failure is thrown: a lost link must not pass for a missing memory. */
function verdictOf(thrown: unknown): TransferError {
  const code = thrown instanceof EnvError ? CODES.get(thrown.code) : undefined;
  if (code === undefined) throw thrown;
  return code;
}
