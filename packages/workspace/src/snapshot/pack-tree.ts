import type { ExecutionEnv, FileError, Result } from "@execenv/core";
import type { ArchiveEntry } from "../archive/entry.ts";
import { writeArchive } from "../archive/write-archive.ts";
import type { Budget, BudgetOptions, Coverage } from "../budget.ts";
import type { Listed } from "../copy/listed.ts";
import { openSource } from "../copy/open-places.ts";
import type { Place } from "../copy/place.ts";
import { readEntries } from "../copy/read-entries.ts";
import { runJob } from "../job.ts";
import { excludedBy, type SnapshotFilter, snapshotFilterRules } from "./filter.ts";
import { OpenedEntries } from "./open-entries.ts";

/** Options of {@link packTree}. */
interface PackOptions extends SnapshotFilter, Omit<BudgetOptions, "timeoutMs"> {}

/** What {@link packTree} has packed. An archive that is not `complete` is sound, but lacks something. */
export interface PackResult extends Coverage {
  /** How many files, links and folders it holds. */
  entries: number;
  /** The size of those files. */
  bytes: number;
  /** Files that were being written to. The archive has them as they were read. */
  changed: string[];
}

type Counts = Omit<PackResult, keyof Coverage>;

/**
 * Hands `consume` a tar archive of what is in a folder, with all folders first. It holds what `copyTree` would copy.
 * What the user has closed is opened meanwhile. If the listing already shows that it would be incomplete, `consume` is not called.
 */
export function packTree(
  env: ExecutionEnv,
  path: string,
  consume: (archive: AsyncIterable<Uint8Array>) => Promise<void>,
  options: PackOptions = {},
): Promise<Result<PackResult, FileError>> {
  return runJob({ name: "packTree", options, rules: snapshotFilterRules }, async (budget) => {
    const place = await openSource(env, path, budget.signal);
    const opened = new OpenedEntries(place, { directory: 0o500, file: 0o400 });
    try {
      const listed = await opened.list(excludedBy(options), budget);
      const counts: Counts = { entries: 0, bytes: 0, changed: [] };
      budget.takeBytes(listed.reduce((sum, { kind, size }) => sum + (kind === "file" ? size : 0), 0));
      if (budget.coverage().complete) await consume(writeArchive(entriesOf(place, listed, budget, counts)));
      return counts;
    } finally {
      await opened.close();
    }
  });
}

async function* entriesOf(
  place: Place,
  listed: Listed[],
  budget: Budget,
  counts: Counts,
): AsyncGenerator<ArchiveEntry> {
  const unsent = new Map<string, Listed>();
  for (const entry of listed) {
    if (entry.kind === "file" || entry.kind === "symlink") unsent.set(entry.path, entry);
    if (entry.kind !== "directory") continue;
    yield { ...entry, kind: entry.kind };
    counts.entries++;
  }
  const skip = (path: string, code: string): void => {
    if (code === "path_changed" && !unsent.has(path)) counts.changed.push(path);
    // What has been removed since the listing is no loss.
    else if (code !== "not_found" && code !== "not_directory") budget.skip(path, code);
  };
  for await (const entry of readEntries(place, [...unsent.values()], { signal: budget.signal, skip })) {
    const size = entry.kind === "file" ? entry.size : 0;
    const growth = size - (unsent.get(entry.path)?.size ?? 0);
    if (growth > 0 && !budget.takeBytes(growth)) return;
    unsent.delete(entry.path);
    yield entry;
    counts.entries++;
    counts.bytes += size;
  }
}
