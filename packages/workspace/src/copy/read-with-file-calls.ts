import { FileError, unwrap } from "@execenv/core";
import { show } from "@execenv/core/adapter";
import { type FileEntry, type LinkEntry, MAX_BUFFERED_FILE_BYTES } from "../archive/entry.ts";
import { throwUnlessPathError } from "../tree/path-errors.ts";
import { mapConcurrently } from "./concurrency.ts";
import { absolutePathOf, type Endpoint } from "./endpoint.ts";
import type { ListedEntry, ReadOptions } from "./listed-entry.ts";

/** Reads files and link targets with one file call each, several at a time. */
export async function* readWithFileCalls(
  endpoint: Endpoint,
  entries: readonly ListedEntry[],
  { signal, skip }: ReadOptions,
): AsyncGenerator<FileEntry | LinkEntry> {
  const skipOnPathError = ({ path }: ListedEntry, thrown: unknown): undefined => {
    if (!(thrown instanceof FileError)) throw thrown;
    throwUnlessPathError(thrown);
    skip(path, thrown.code);
  };
  const isLarge = ({ kind, size }: ListedEntry): boolean => kind === "file" && size > MAX_BUFFERED_FILE_BYTES;

  const small = entries.filter((entry) => !isLarge(entry));
  const read = (entry: ListedEntry) =>
    readWhole(endpoint, entry, signal).catch((thrown) => skipOnPathError(entry, thrown));
  for await (const entry of mapConcurrently(small, read)) if (entry) yield entry;

  for (const entry of entries.filter(isLarge)) {
    const path = absolutePathOf(endpoint, entry.path);
    const opened = await endpoint.files.readStream(path, { length: entry.size + 1, abortSignal: signal });
    if (!opened.ok) {
      skipOnPathError(entry, opened.error);
      continue;
    }
    const onGrowth = (): void => skip(entry.path, "path_changed");
    try {
      yield { ...entry, kind: "file", content: withExactSize(entry.size, opened.value, path, onGrowth) };
    } finally {
      if (!opened.value.locked) await opened.value.cancel().catch(() => {});
    }
  }
}

async function readWhole(endpoint: Endpoint, entry: ListedEntry, signal: AbortSignal): Promise<FileEntry | LinkEntry> {
  const path = absolutePathOf(endpoint, entry.path);
  if (entry.kind === "symlink") {
    return { ...entry, kind: "symlink", target: unwrap(await endpoint.files.readLink(path, signal)) };
  }
  const content = unwrap(await endpoint.files.readBinaryFile(path, signal));
  return { ...entry, kind: "file", size: content.length, content };
}

/** Yields exactly `size` bytes, or throws. The tar header has the size, so any other count corrupts the archive. */
async function* withExactSize(
  size: number,
  chunks: AsyncIterable<Uint8Array>,
  path: string,
  onGrowth: () => void,
): AsyncGenerator<Uint8Array> {
  let left = size;
  for await (const chunk of chunks) {
    yield chunk.subarray(0, left);
    left -= chunk.length;
    if (left < 0) return onGrowth();
  }
  if (left > 0) throw new FileError("path_changed", `${show(path)} shrank while it was copied. Copy again.`, { path });
}
