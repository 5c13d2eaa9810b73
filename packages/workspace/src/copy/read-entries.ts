import type { FileErrorCode } from "@execenv/core";
import { encodeName } from "@execenv/core/adapter";
import type { FileEntry, LinkEntry } from "../archive/entry.ts";
import { unsafeEntry } from "../archive/errors.ts";
import type { Listed } from "./listed.ts";
import type { Place } from "./place.ts";
import { readByCalls } from "./read-by-calls.ts";
import { readByTar } from "./read-by-tar.ts";

/** The longest target that Linux stores. */
const MAX_TARGET_BYTES = 4095;

export interface Reading {
  signal: AbortSignal;
  /** Told of an entry that could not be read as it was listed. */
  skip: (path: string, code: FileErrorCode) => void;
}

/** The content of listed files and the targets of listed links, in any order. */
export async function* readEntries(
  place: Place,
  entries: readonly Listed[],
  reading: Reading,
): AsyncGenerator<FileEntry | LinkEntry> {
  const awaited = new Map(entries.map((entry) => [entry.path, entry]));
  if (place.tar && awaited.size > 0) for await (const entry of readByTar(place, awaited, reading)) yield checked(entry);
  // A call also says why an entry cannot be read, in a code and not in one of three tars' words.
  for await (const entry of readByCalls(place, [...awaited.values()], reading)) yield checked(entry);
}

function checked(entry: FileEntry | LinkEntry): FileEntry | LinkEntry {
  return entry.kind === "file" ? entry : checkedLink(entry);
}

export function checkedLink(entry: LinkEntry): LinkEntry {
  const { path, target } = entry;
  if (target !== "" && !target.includes("\0") && encodeName(target).length <= MAX_TARGET_BYTES) return entry;
  throw unsafeEntry(path, "is a link with an impossible target");
}
