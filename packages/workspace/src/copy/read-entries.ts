import { encodeName } from "@execenv/core/adapter";
import type { ArchiveEntry, FileEntry, LinkEntry } from "../archive/entry.ts";
import { unsafeEntry } from "../archive/errors.ts";
import type { Endpoint } from "./endpoint.ts";
import type { ListedEntry, ReadOptions } from "./listed-entry.ts";
import { readWithFileCalls } from "./read-with-file-calls.ts";
import { readWithTar } from "./read-with-tar.ts";

/** The longest symbolic link target that Linux allows. */
const MAX_TARGET_BYTES = 4095;

/** Reads the contents of listed files and the targets of listed links, in any order. */
export async function* readEntries(
  endpoint: Endpoint,
  entries: readonly ListedEntry[],
  options: ReadOptions,
): AsyncGenerator<FileEntry | LinkEntry> {
  const pending = new Map(entries.map((entry) => [entry.path, entry]));
  if (endpoint.tar && pending.size > 0)
    for await (const entry of readWithTar(endpoint, pending, options)) yield checkLinkTarget(entry);
  // Read the rest with file calls. They also give an error code for an unreadable entry, which tar does not.
  for await (const entry of readWithFileCalls(endpoint, [...pending.values()], options)) yield checkLinkTarget(entry);
}

/** Returns the entry, or throws if it is a link with a target that no file system could store. */
export function checkLinkTarget<Entry extends ArchiveEntry>(entry: Entry): Entry {
  if (entry.kind !== "symlink") return entry;
  const { path, target } = entry;
  if (target !== "" && !target.includes("\0") && encodeName(target).length <= MAX_TARGET_BYTES) return entry;
  throw unsafeEntry(path, "is a link with an impossible target");
}
