import { type BigIntStats, constants } from "node:fs";
import { type FileHandle, lstat, open, stat } from "node:fs/promises";
import { type ByteRange, fileFailure, type OpenFile, throwIfAborted } from "@execenv/core/adapter";
import { hasProcfs } from "../procfs.ts";
import { fsPath } from "./fs-path.ts";
import { BIGINT_STATS, isSameFile, readLink, realPath, requireRegularFile, toFileInfo } from "./info.ts";
import { ignoreErrors } from "./system-errors.ts";

const STREAM_CHUNK_BYTES = 256 * 1024;
/** The largest single read. The abort signal is checked between reads. */
const MAX_READ_BYTES = 16 * 1024 * 1024;
const MIN_READ_BYTES = 4096;
const OPEN_BOUND_ATTEMPTS = 8;

/** Opens a regular file. The flags avoid blocking, or acquiring a tty, if a FIFO or tty has just replaced it. */
export async function openRegular(path: string, flags: number): Promise<{ handle: FileHandle; stats: BigIntStats }> {
  const handle = await open(fsPath(path), flags | constants.O_NONBLOCK | constants.O_NOCTTY);
  try {
    const stats = await handle.stat(BIGINT_STATS);
    requireRegularFile(stats);
    return { handle, stats };
  } catch (thrown) {
    await handle.close();
    throw thrown;
  }
}

export async function readFile(path: string, limit: number, abortSignal?: AbortSignal): Promise<Uint8Array> {
  const { handle, stats } = await openToRead(path);
  try {
    return await readRange(handle, Number(stats.size), { start: 0, length: undefined }, limit, abortSignal);
  } finally {
    await handle.close();
  }
}

export async function readStream(path: string, range: ByteRange): Promise<AsyncIterator<Uint8Array>> {
  const { handle } = await openToRead(path);
  const end = range.start + (range.length ?? Infinity);
  let position = range.start;
  const finish = async (): Promise<IteratorResult<Uint8Array>> => {
    await handle.close();
    return { done: true, value: undefined };
  };
  return {
    async next() {
      try {
        const chunk = await readAt(handle, position, Math.min(STREAM_CHUNK_BYTES, end - position));
        position += chunk.length;
        return chunk.length === 0 ? finish() : { done: false, value: chunk };
      } catch (thrown) {
        await finish();
        throw thrown;
      }
    },
    return: finish,
  };
}

/** Opens a file and finds its real path, verified by device and inode. Retries if the file is moved meanwhile. */
export async function openBound(path: string): Promise<OpenFile> {
  for (let attempt = 0; attempt < OPEN_BOUND_ATTEMPTS; attempt++) {
    const { handle, stats } = await openToRead(path);
    let real: string | undefined;
    try {
      real = await ignoreErrors(verifiedRealPath(path, handle, stats), "ENOENT", "ENOTDIR");
    } finally {
      if (real === undefined) await handle.close();
    }
    if (real === undefined) continue;
    return {
      info: toFileInfo(real, stats),
      read: async (range, limit, abortSignal) =>
        readRange(handle, (await handle.stat()).size, range, limit, abortSignal),
      close: () => handle.close(),
    };
  }
  throw fileFailure("path_changed");
}

async function verifiedRealPath(path: string, handle: FileHandle, stats: BigIntStats): Promise<string | undefined> {
  const real = await (hasProcfs() ? readLink(`/proc/self/fd/${handle.fd}`) : realPath(path));
  return isSameFile(stats, await lstat(fsPath(real), BIGINT_STATS)) ? real : undefined;
}

/** Checks the file's type before opening it, because opening a FIFO or a device has side effects. */
async function openToRead(path: string): ReturnType<typeof openRegular> {
  requireRegularFile(await stat(fsPath(path), BIGINT_STATS));
  return openRegular(path, constants.O_RDONLY);
}

/** `size` is only a hint: a file can grow during the read, and files in /proc report a size of 0. */
async function readRange(
  handle: FileHandle,
  size: number,
  { start, length = Infinity }: ByteRange,
  limit: number,
  abortSignal: AbortSignal | undefined,
): Promise<Uint8Array> {
  const expected = Math.min(length, Math.max(size - start, 0));
  if (expected > limit) throw fileFailure("too_large");
  // One spare byte lets the final read detect the end of the file without growing the buffer.
  let buffer = Buffer.allocUnsafeSlow(expected === 0 ? MIN_READ_BYTES : expected + 1);
  let filled = 0;
  while (filled < length) {
    throwIfAborted(abortSignal);
    if (filled === buffer.length) buffer = Buffer.concat([buffer], Math.max(filled * 2, Buffer.poolSize));
    const wanted = Math.min(buffer.length - filled, length - filled, MAX_READ_BYTES);
    const { bytesRead } = await handle.read(buffer, filled, wanted, start + filled);
    if (bytesRead === 0) break;
    filled += bytesRead;
    if (filled > limit) throw fileFailure("too_large");
  }
  return new Uint8Array(buffer.fill(0, filled).buffer, 0, filled);
}

async function readAt(handle: FileHandle, position: number, length: number): Promise<Uint8Array> {
  const chunk = new Uint8Array(length);
  const { bytesRead } = await handle.read(chunk, 0, length, position);
  return bytesRead === length ? chunk : chunk.slice(0, bytesRead);
}
