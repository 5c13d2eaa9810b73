import type { FileInfo } from "@execenv/core";
import type { EntryFacts } from "../archive/entry.ts";

/** An entry as a listing has it: without content, or a link's target. */
export interface Listed extends EntryFacts {
  kind: FileInfo["kind"];
  size: number;
}

/** What a user needs of a folder in order to fill it. */
export const OWNER_ACCESS = 0o700;

export function listedAs(path: string, { kind, size, mode, mtimeMs }: FileInfo): Listed {
  return { path, kind, size, mode, mtimeMs };
}
