import { hasCode } from "@execenv/core/internal";
import type { ArchiveEntry } from "../archive/entry.ts";
import { unsafeEntry } from "../archive/errors.ts";
import { readArchive } from "../archive/read-archive.ts";
import type { Endpoint } from "./endpoint.ts";
import type { ListedEntry, ReadOptions } from "./listed-entry.ts";
import { asArgument, runWithXargs } from "./target-program.ts";

/** BusyBox and toybox print this when a file shrinks while it is read. They do not name the file. */
const SHORT_READ_WARNING = /^tar: short read$/m;
/** Captures the name, as tar prints it, of a file that changed or failed while tar read it. */
const CHANGED_FILE_WARNING = /^tar: \.\/(.*): (?:file changed as we read it|File shrank by|Read error at byte)/gm;

/**
 * Reads files and links through one tar stream, and removes them from `pending`. An entry that was not requested, or
 * comes twice, is an error. Modes and times come from the listing. Entries that tar omits or sends as hard links stay
 * in `pending`.
 */
export async function* readWithTar(
  endpoint: Endpoint,
  pending: Map<string, ListedEntry>,
  { signal, skip }: ReadOptions,
): AsyncGenerator<Exclude<ArchiveEntry, { kind: "directory" }>> {
  // Pass the names through xargs: BusyBox's tar has no --null, and toybox's drops a trailing newline of a name.
  const argv = ["tar", "-cf", "-", "--no-recursion"];
  if (endpoint.tar === "gnu") argv.push("--hard-dereference", "--no-unquote");
  const tar = runWithXargs(endpoint, argv, [...pending.values()].map(asArgument), signal);
  const hardLinks = new Map<string, ListedEntry>();
  try {
    for await (const entry of readArchive(tar.output())) {
      const listed = pending.get(entry.path);
      if (!listed) throw unsafeEntry(entry.path, "was not asked for, or came twice");
      pending.delete(entry.path);
      if (entry.kind === "other") hardLinks.set(entry.path, listed);
      else if (entry.kind === "directory" || entry.kind !== listed.kind) skip(entry.path, "path_changed");
      else yield Object.assign(entry, { mode: listed.mode, mtimeMs: listed.mtimeMs });
    }
  } catch (thrown) {
    // If tar failed, the archive is truncated. Report tar's own error, which says more.
    if (!(tar.exitCode && hasCode(thrown, "archive.damaged"))) throw thrown;
    throw tar.failure("read");
  }
  if (SHORT_READ_WARNING.test(tar.stderr)) throw tar.failure("read", "path_changed");
  const changed = [...tar.stderr.matchAll(CHANGED_FILE_WARNING)].map(([, path = ""]) => path);
  for (const path of changed) skip(path, "path_changed");
  if (tar.exitCode !== 0 && pending.size === 0 && changed.length === 0) throw tar.failure("read");
  for (const [path, listed] of hardLinks) pending.set(path, listed);
}
