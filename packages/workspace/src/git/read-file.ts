import { type ExecutionEnv, err, FileError, type FileResult, ok } from "@execenv/core";
import { decodeName } from "@execenv/core/adapter";
import { ifAnswered } from "../tree/failures.ts";

/** A path, with room for the words before it. */
const MAX_LINE_FILE_BYTES = 8192;

interface Range {
  start?: number;
  maxBytes: number;
}

/** A file from `start` on. More than `maxBytes` is `too_large`, and is not fetched. */
export async function readUpTo(env: ExecutionEnv, path: string, range: Range, signal: AbortSignal): FileResult<Buffer> {
  if (range.start) return streamUpTo(env, path, range, signal);
  // A stream would need no size first, but on most targets it opens a channel of its own.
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
  const chunks: Uint8Array[] = [];
  let size = 0;
  try {
    for await (const chunk of opened.value) {
      size += chunk.length;
      if (size > maxBytes) return err(tooLarge(path));
      chunks.push(chunk);
    }
  } catch (thrown) {
    if (thrown instanceof FileError) return err(thrown);
    throw thrown;
  }
  return ok(Buffer.concat(chunks));
}

/** The text of a one-line file such as `HEAD`, without its line end, if it can be read. */
export async function readLine(env: ExecutionEnv, path: string, signal: AbortSignal): Promise<string | undefined> {
  const content = ifAnswered(await readUpTo(env, path, { maxBytes: MAX_LINE_FILE_BYTES }, signal));
  return content && decodeName(content).replace(/\r?\n$/, "");
}

/** The path in the `.git` file of a linked worktree or a submodule. It may be relative to that file's folder. */
export async function readGitFile(env: ExecutionEnv, path: string, signal: AbortSignal): Promise<string | undefined> {
  return /^gitdir: ([^\0]+)$/.exec((await readLine(env, path, signal)) ?? "")?.[1];
}
