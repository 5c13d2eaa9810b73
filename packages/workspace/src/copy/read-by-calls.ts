import { FileError, unwrap } from "@execenv/core";
import { show } from "@execenv/core/adapter";
import { type FileEntry, type LinkEntry, SMALL_FILE_BYTES } from "../archive/entry.ts";
import { requireVerdict } from "../tree/failures.ts";
import type { Listed } from "./listed.ts";
import { mapOverlapped } from "./overlap.ts";
import { type Place, pathIn } from "./place.ts";
import type { Reading } from "./read-entries.ts";

/** Files and links by a call each, several at a time. */
export async function* readByCalls(
  place: Place,
  entries: readonly Listed[],
  { signal, skip }: Reading,
): AsyncGenerator<FileEntry | LinkEntry> {
  const skipIfVerdict = ({ path }: Listed, thrown: unknown): undefined => {
    if (!(thrown instanceof FileError)) throw thrown;
    requireVerdict(thrown);
    skip(path, thrown.code);
  };
  const isLarge = ({ kind, size }: Listed): boolean => kind === "file" && size > SMALL_FILE_BYTES;

  const small = entries.filter((entry) => !isLarge(entry));
  const read = (entry: Listed) => readWhole(place, entry, signal).catch((thrown) => skipIfVerdict(entry, thrown));
  for await (const entry of mapOverlapped(small, read)) if (entry) yield entry;

  for (const entry of entries.filter(isLarge)) {
    const path = pathIn(place, entry.path);
    const opened = await place.files.readStream(path, { length: entry.size + 1, abortSignal: signal });
    if (!opened.ok) {
      skipIfVerdict(entry, opened.error);
      continue;
    }
    const onGrowth = (): void => skip(entry.path, "path_changed");
    try {
      yield { ...entry, kind: "file", content: exactly(entry.size, opened.value, path, onGrowth) };
    } finally {
      if (!opened.value.locked) await opened.value.cancel().catch(() => {});
    }
  }
}

async function readWhole(place: Place, entry: Listed, signal: AbortSignal): Promise<FileEntry | LinkEntry> {
  const path = pathIn(place, entry.path);
  if (entry.kind === "symlink") {
    return { ...entry, kind: "symlink", target: unwrap(await place.files.readLink(path, signal)) };
  }
  const content = unwrap(await place.files.readBinaryFile(path, signal));
  return { ...entry, kind: "file", size: content.length, content };
}

/** An archive states a file's size before its content, so one byte more or less would shift every later header. */
async function* exactly(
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
