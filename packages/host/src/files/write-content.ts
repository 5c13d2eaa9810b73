import type { FileHandle } from "node:fs/promises";
import { throwIfAborted } from "@execenv/core/adapter";

/** The largest single write. The abort signal is checked between writes. */
const MAX_WRITE_BYTES = 4 * 1024 * 1024;
const COPY_CHUNK_BYTES = 1024 * 1024;

/** Writes the content at the handle's current offset. */
export async function writeContent(
  handle: FileHandle,
  content: Uint8Array | AsyncIterable<Uint8Array>,
  abortSignal: AbortSignal | undefined,
): Promise<void> {
  for await (const chunk of Symbol.asyncIterator in content ? content : [content]) {
    for (let done = 0; done < chunk.length; ) {
      throwIfAborted(abortSignal);
      done += (await handle.write(chunk, done, Math.min(chunk.length - done, MAX_WRITE_BYTES))).bytesWritten;
    }
  }
}

/** Overwrites `file` with `source`. It extends the file first, so that a full disk leaves the old content intact. */
export async function copyInPlace(source: FileHandle, file: FileHandle, oldSize: number): Promise<void> {
  const { size } = await source.stat();
  try {
    await copyRange(source, file, oldSize, size);
  } catch (thrown) {
    await file.truncate(oldSize);
    throw thrown;
  }
  await copyRange(source, file, 0, Math.min(oldSize, size));
  if (size < oldSize) await file.truncate(size);
}

async function copyRange(from: FileHandle, to: FileHandle, start: number, end: number): Promise<void> {
  if (start >= end) return;
  const buffer = Buffer.allocUnsafe(Math.min(end - start, COPY_CHUNK_BYTES));
  for (let position = start; position < end; ) {
    const { bytesRead } = await from.read(buffer, 0, Math.min(buffer.length, end - position), position);
    if (bytesRead === 0) throw new Error("another process truncated the staging file");
    position += (await to.write(buffer, 0, bytesRead, position)).bytesWritten;
  }
}
