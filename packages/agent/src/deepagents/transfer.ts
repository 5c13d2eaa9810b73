import { EnvError, type ExecutionEnv, unwrap } from "@execenv/core";
import { mapPath } from "./map-path.ts";

/** deepagents' `FileOperationError`. */
type TransferError = "file_not_found" | "permission_denied" | "is_directory" | "invalid_path";

/** The result of uploading or downloading one file. */
export interface Transfer {
  path: string;
  error: TransferError | null;
}

/** The result of a download, with the file's content. */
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
    unwrap(await env.writeFile((await mapPath(env, path)).path, content));
    return { path, error: null };
  } catch (thrown) {
    return { path, error: toTransferError(thrown) };
  }
}

export async function download(env: ExecutionEnv, path: string): Promise<Download> {
  try {
    return { path, content: unwrap(await env.readBinaryFile((await mapPath(env, path)).path)), error: null };
  } catch (thrown) {
    return { path, content: null, error: toTransferError(thrown) };
  }
}

/** Maps a path error to deepagents' code. Rethrows others, so a lost connection is not taken for a missing file. */
function toTransferError(thrown: unknown): TransferError {
  const code = thrown instanceof EnvError ? CODES.get(thrown.code) : undefined;
  if (code === undefined) throw thrown;
  return code;
}
