import type { ExecutionEnv, FileError, Result } from "@execenv/core";
import type { ArchiveEntry } from "../archive/entry.ts";
import { writeArchive } from "../archive/write-archive.ts";
import type { Budget, BudgetOptions, Coverage } from "../budget.ts";
import type { Endpoint } from "../copy/endpoint.ts";
import { type ListedEntry, totalFileSize } from "../copy/listed-entry.ts";
import { openSource } from "../copy/open-endpoints.ts";
import { readEntries } from "../copy/read-entries.ts";
import { runOperation } from "../operation.ts";
import { excludedBy, type SnapshotFilter, snapshotFilterRules } from "./filter.ts";
import { TemporaryAccess } from "./temporary-access.ts";

interface PackOptions extends SnapshotFilter, Omit<BudgetOptions, "timeoutMs"> {}

/** The result of {@link packTree}. An archive that is not `complete` is valid, but some entries are missing. */
export interface PackResult extends Coverage {
  /** The number of files, links and folders in the archive. */
  entries: number;
  /** The total size of the files. */
  bytes: number;
  /** Files that changed while they were read. The archive has whatever was read. */
  changed: string[];
}

type Counts = Omit<PackResult, keyof Coverage>;

/**
 * Passes `consume` a tar archive of a folder's contents, with all folders first. It holds what `copyTree` would copy.
 * Entries without read permission get it temporarily. `consume` is not called if the listing is already incomplete.
 */
export function packTree(
  env: ExecutionEnv,
  path: string,
  consume: (archive: AsyncIterable<Uint8Array>) => Promise<void>,
  options: PackOptions = {},
): Promise<Result<PackResult, FileError>> {
  return runOperation("packTree", options, snapshotFilterRules, async (budget) => {
    const endpoint = await openSource(env, path, budget.signal);
    const access = new TemporaryAccess(endpoint, { directory: 0o500, file: 0o400 });
    try {
      const listed = await access.list(excludedBy(options), budget);
      const counts: Counts = { entries: 0, bytes: 0, changed: [] };
      budget.chargeBytes(totalFileSize(listed));
      if (budget.coverage().complete) await consume(writeArchive(entriesOf(endpoint, listed, budget, counts)));
      return counts;
    } finally {
      await access.restore();
    }
  });
}

async function* entriesOf(
  endpoint: Endpoint,
  listed: ListedEntry[],
  budget: Budget,
  counts: Counts,
): AsyncGenerator<ArchiveEntry> {
  const unsent = new Map<string, ListedEntry>();
  for (const entry of listed) {
    if (entry.kind === "file" || entry.kind === "symlink") unsent.set(entry.path, entry);
    if (entry.kind !== "directory") continue;
    yield { ...entry, kind: entry.kind };
    counts.entries++;
  }
  const skip = (path: string, code: string): void => {
    if (code === "path_changed" && !unsent.has(path)) counts.changed.push(path);
    // An entry that was deleted after the listing does not make the archive incomplete.
    else if (code !== "not_found" && code !== "not_directory") budget.skipPath(path, code);
  };
  for await (const entry of readEntries(endpoint, [...unsent.values()], { signal: budget.signal, skip })) {
    const size = entry.kind === "file" ? entry.size : 0;
    const growth = size - (unsent.get(entry.path)?.size ?? 0);
    if (growth > 0 && !budget.chargeBytes(growth)) return;
    unsent.delete(entry.path);
    yield entry;
    counts.entries++;
    counts.bytes += size;
  }
}
