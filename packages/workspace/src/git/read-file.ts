import { type ExecutionEnv, err, FileError, type FileResult, ok } from "@execenv/core";
import { decodeName } from "@execenv/core/adapter";
import { readBody } from "@execenv/core/internal";
import { ignorePathError } from "../tree/path-errors.ts";

/** Enough for a path and a prefix such as "gitdir: ". */
const MAX_LINE_FILE_BYTES = 8192;

interface Range {
  start?: number;
  maxBytes: number;
}

/** Reads a file from the offset `start`. Fails early with `too_large` if there are more than `maxBytes`. */
export async function readUpTo(env: ExecutionEnv, path: string, range: Range, signal: AbortSignal): FileResult<Buffer> {
  if (range.start) return streamUpTo(env, path, range, signal);
  // Check the size and then read. A stream would save that call, but on most targets it opens an extra channel.
  const info = await env.fileInfo(path, signal);
  if (!info.ok) return info;
  if (info.value.kind === "symlink") return streamUpTo(env, path, range, signal);
  if (info.value.size > range.maxBytes) return err(tooLarge(path));
  const read = await env.readBinaryFile(path, signal);
  if (!read.ok) return read;
  const { buffer, byteOffset, length } = read.value;
  return length > range.maxBytes ? err(tooLarge(path)) : ok(Buffer.from(buffer, byteOffset, length));
}

function tooLarge(path: string): FileError {
  return new FileError("too_large", "The file is too large.", { path });
}

async function streamUpTo(
  env: ExecutionEnv,
  path: string,
  { start = 0, maxBytes }: Range,
  abortSignal: AbortSignal,
): FileResult<Buffer> {
  const opened = await env.readStream(path, { start, length: maxBytes + 1, abortSignal });
  if (!opened.ok) return opened;
  try {
    const content = await readBody(opened.value, maxBytes);
    return content ? ok(content) : err(tooLarge(path));
  } catch (thrown) {
    if (thrown instanceof FileError) return err(thrown);
    throw thrown;
  }
}

/** Reads a one-line file such as `HEAD`, without its newline. Returns `undefined` if it cannot be read. */
export async function readLine(env: ExecutionEnv, path: string, signal: AbortSignal): Promise<string | undefined> {
  const content = ignorePathError(await readUpTo(env, path, { maxBytes: MAX_LINE_FILE_BYTES }, signal));
  return content && decodeName(content).replace(/\r?\n$/, "");
}

/** Reads the `gitdir:` path in the `.git` file of a worktree or submodule. It may be relative to the file's folder. */
export async function readGitFile(env: ExecutionEnv, path: string, signal: AbortSignal): Promise<string | undefined> {
  return /^gitdir: ([^\0]+)$/.exec((await readLine(env, path, signal)) ?? "")?.[1];
}
