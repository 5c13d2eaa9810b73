import { type Abortable, type ExecutionEnv, FileError, ok, type Result } from "@execenv/core";
import { fileFailure, show } from "@execenv/core/adapter";
import type { ArchiveEntry, FileEntry, LinkEntry } from "../archive/entry.ts";
import { unsafeEntry } from "../archive/errors.ts";
import { NameChecker } from "../archive/name-checker.ts";
import { readArchive } from "../archive/read-archive.ts";
import type { Budget } from "../budget.ts";
import { CopyStats } from "../copy/copy-stats.ts";
import { listDestination } from "../copy/list-destination.ts";
import type { ListedEntry } from "../copy/listed-entry.ts";
import { type Destination, openSource } from "../copy/open-endpoints.ts";
import { makePlan } from "../copy/plan.ts";
import { checkLinkTarget } from "../copy/read-entries.ts";
import { writeEntries } from "../copy/transfer.ts";
import { runOperation } from "../operation.ts";
import { removeContents } from "./empty-tree.ts";
import { excludedBy, type SnapshotFilter, snapshotFilterRules } from "./filter.ts";

/** Options of {@link unpackTree}. Existing entries that the filter excludes are not removed. */
interface UnpackOptions extends Abortable, SnapshotFilter {}

/**
 * Replaces a folder's contents with an archive from `packTree`. The archive is not trusted: nothing is written outside
 * the folder. After a failure, the folder may be partly emptied or partly filled.
 */
export async function unpackTree(
  archive: AsyncIterable<Uint8Array>,
  env: ExecutionEnv,
  path: string,
  options: UnpackOptions = {},
): Promise<Result<{ skipped: number }, FileError>> {
  const result = await runOperation("unpackTree", options, snapshotFilterRules, async (budget) => {
    const { leaveAlone } = options;
    const exclude = excludedBy(options);
    let skipped = 0;
    const isSkipped = ({ path }: ArchiveEntry): boolean =>
      leaveAlone !== undefined && `${path}/`.startsWith(`${leaveAlone}/`) && ++skipped > 0;
    const endpoint = await openSource(env, path, budget.signal);
    await removeContents(endpoint, exclude, budget.signal);
    const entries = validatedEntries(archive, isSkipped);
    const to = { ...endpoint, isNew: exclude.length === 0 };
    await unpack(entries, to, budget).finally(() => entries.return(undefined));
    return { skipped };
  });
  return result.ok ? ok({ skipped: result.value.skipped }) : result;
}

async function* validatedEntries(
  archive: AsyncIterable<Uint8Array>,
  isSkipped: (entry: ArchiveEntry) => boolean,
): AsyncGenerator<ArchiveEntry> {
  const names = new NameChecker();
  for await (const entry of readArchive(archive)) {
    if (entry.kind === "other") throw unsafeEntry(entry.path, "is not a file, folder or link");
    names.validate(entry);
    if (!isSkipped(entry)) yield checkLinkTarget(entry);
  }
}

async function unpack(entries: AsyncGenerator<ArchiveEntry>, to: Destination, budget: Budget): Promise<void> {
  const source: ListedEntry[] = [];
  let next = await entries.next();
  for (; !next.done; next = await entries.next()) {
    const { kind, path, mode, mtimeMs } = next.value;
    source.push({ kind, path, mode, mtimeMs, size: 0 });
    if (kind !== "directory") break;
  }
  const stats = new CopyStats(undefined);
  const existing = await listDestination(to, source, budget.signal);
  // The plan covers only the folders and the first file. `filesAndLinks` updates it as the other files arrive.
  const plan = makePlan({ source, existing, unchanged: new Set(), newRoot: undefined }, budget, stats);

  async function* filesAndLinks(): AsyncGenerator<FileEntry | LinkEntry> {
    for (; !next.done; next = await entries.next()) {
      const entry = next.value;
      if (entry.kind === "directory") throw unsafeEntry(entry.path, "is a folder that comes after a file");
      const existingKind = existing.entries.get(entry.path)?.kind;
      if (existingKind === "directory") throw cannotUnpack(entry.path, "is_directory");
      if (existingKind) plan.replaced.set(entry.path, existingKind);
      yield entry;
    }
  }
  const requireAllWritten = (): void => {
    const [first] = stats.unwritten;
    if (first) throw cannotUnpack(first.relativePath, first.code);
  };
  requireAllWritten();
  await writeEntries({ to, plan, budget, stats }, filesAndLinks());
  requireAllWritten();
}

function cannotUnpack(path: string, code: string): FileError {
  return new FileError(code, `Cannot unpack ${show(path)}: ${fileFailure(code).message}.`, { path });
}
