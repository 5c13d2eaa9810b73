import { FileError } from "@execenv/core";
import type { ArchiveEntry } from "../archive/entry.ts";
import { unsafeEntry } from "../archive/errors.ts";
import { readArchive } from "../archive/read-archive.ts";
import type { Listed } from "./listed.ts";
import type { Place } from "./place.ts";
import type { Reading } from "./read-entries.ts";
import { asArgument, runOver } from "./tool.ts";

/** BusyBox and toybox do not say which file it was. */
const SHRANK = /^tar: short read$/m;
const SPOILED = /^tar: \.\/(.*): (?:file changed as we read it|File shrank by|Read error at byte)/gm;

/**
 * Files and links as one stream. Only what was asked for is accepted, once, and with the listing's mode and time. What
 * tar leaves out or sends as a hard link stays in `awaited`.
 */
export async function* readByTar(
  place: Place,
  awaited: Map<string, Listed>,
  { signal, skip }: Reading,
): AsyncGenerator<Exclude<ArchiveEntry, { kind: "directory" }>> {
  // Names go through xargs: BusyBox has no --null, and toybox's drops a name's final newline.
  const argv = [
    "tar",
    "-cf",
    "-",
    "--no-recursion",
    ...(place.tar === "gnu" ? ["--hard-dereference", "--no-unquote"] : []),
  ];
  const tar = runOver(place, argv, [...awaited.values()].map(asArgument), signal);
  const hardLinks = new Map<string, Listed>();
  try {
    for await (const entry of readArchive(tar.output())) {
      const listed = awaited.get(entry.path);
      if (!listed) throw unsafeEntry(entry.path, "was not asked for, or came twice");
      awaited.delete(entry.path);
      if (entry.kind === "other") hardLinks.set(entry.path, listed);
      else if (entry.kind === "directory" || entry.kind !== listed.kind) skip(entry.path, "path_changed");
      else yield Object.assign(entry, { mode: listed.mode, mtimeMs: listed.mtimeMs });
    }
  } catch (thrown) {
    // A tar that gives up leaves its archive cut short, and its own words say more.
    if (!(tar.exitCode && thrown instanceof FileError && thrown.code === "archive.damaged")) throw thrown;
    throw tar.failure("read");
  }
  if (SHRANK.test(tar.complaints)) throw tar.failure("read", "path_changed");
  const spoiled = findSpoiled(tar.complaints);
  for (const path of spoiled) skip(path, "path_changed");
  if (tar.exitCode !== 0 && awaited.size === 0 && spoiled.length === 0) throw tar.failure("read");
  for (const [path, listed] of hardLinks) awaited.set(path, listed);
}

/** The files that tar has sent although it did not get them whole, spelled as it prints them. */
function findSpoiled(complaints: string): string[] {
  return [...complaints.matchAll(SPOILED)].map(([, path = ""]) => path);
}
