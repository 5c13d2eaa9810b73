import type { FileErrorCode, FileInfo } from "@execenv/core";
import type { EntryMetadata } from "../archive/entry.ts";

/** An entry's metadata from a listing, without a file's content or a link's target. */
export interface ListedEntry extends EntryMetadata {
  kind: FileInfo["kind"];
  size: number;
}

/** Options for reading the contents of listed entries. */
export interface ReadOptions {
  signal: AbortSignal;
  /** Called for an entry that is unreadable or has changed since the listing. */
  skip: (path: string, code: FileErrorCode) => void;
}

/** The permission bits (rwx for the owner) that are needed to create entries in a folder. */
export const OWNER_ACCESS = 0o700;

export function toListedEntry(path: string, { kind, size, mode, mtimeMs }: FileInfo): ListedEntry {
  return { path, kind, size, mode, mtimeMs };
}

export function totalFileSize(entries: readonly ListedEntry[]): number {
  return entries.reduce((sum, { kind, size }) => sum + (kind === "file" ? size : 0), 0);
}
