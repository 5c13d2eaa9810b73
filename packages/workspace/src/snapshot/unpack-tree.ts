import { type Abortable, type ExecutionEnv, FileError, ok, type Result } from "@execenv/core";
import { fileFailure, show } from "@execenv/core/adapter";
import type { ArchiveEntry, FileEntry, LinkEntry } from "../archive/entry.ts";
import { unsafeEntry } from "../archive/errors.ts";
import { NameChecker } from "../archive/name-checker.ts";
import { readArchive } from "../archive/read-archive.ts";
import type { Budget } from "../budget.ts";
import { listDestination } from "../copy/list-destination.ts";
import type { Listed } from "../copy/listed.ts";
import { type Destination, openSource } from "../copy/open-places.ts";
import { makePlan } from "../copy/plan.ts";
import { checkedLink } from "../copy/read-entries.ts";
import { Tally } from "../copy/tally.ts";
import { carryOut } from "../copy/transfer.ts";
import { runJob } from "../job.ts";
import { empty } from "./empty-tree.ts";
import { excludedBy, type SnapshotFilter, snapshotFilterRules } from "./filter.ts";

/** Options of {@link unpackTree}. What they leave out is not removed from the folder. */
interface UnpackOptions extends Abortable, SnapshotFilter {}

/**
 * Replaces all that is in a folder with an archive from `packTree`. The archive is not trusted: nothing lands outside
 * the folder. After a failure, the folder holds neither the old state nor the new.
 */
export async function unpackTree(
  archive: AsyncIterable<Uint8Array>,
  env: ExecutionEnv,
  path: string,
  options: UnpackOptions = {},
): Promise<Result<{ skipped: number }, FileError>> {
  const job = { name: "unpackTree", options, rules: snapshotFilterRules };
  const result = await runJob(job, async (budget) => {
    const { leaveAlone } = options;
    const exclude = excludedBy(options);
    let skipped = 0;
    const isSkipped = ({ path }: ArchiveEntry): boolean =>
      leaveAlone !== undefined && `${path}/`.startsWith(`${leaveAlone}/`) && ++skipped > 0;
    const place = await openSource(env, path, budget.signal);
    await empty(place, exclude, budget.signal);
    const entries = admitted(archive, isSkipped);
    await unpack(entries, { ...place, isNew: exclude.length === 0 }, budget).finally(() => entries.return(undefined));
    return { skipped };
  });
  return result.ok ? ok({ skipped: result.value.skipped }) : result;
}

async function* admitted(
  archive: AsyncIterable<Uint8Array>,
  isSkipped: (entry: ArchiveEntry) => boolean,
): AsyncGenerator<ArchiveEntry> {
  const names = new NameChecker();
  for await (const entry of readArchive(archive)) {
    if (entry.kind === "other") throw unsafeEntry(entry.path, "is no file, folder or link");
    names.admit(entry);
    if (!isSkipped(entry)) yield entry.kind === "symlink" ? checkedLink(entry) : entry;
  }
}

async function unpack(entries: AsyncGenerator<ArchiveEntry>, to: Destination, budget: Budget): Promise<void> {
  const source: Listed[] = [];
  let next = await entries.next();
  for (; !next.done; next = await entries.next()) {
    const { kind, path, mode, mtimeMs } = next.value;
    source.push({ kind, path, mode, mtimeMs, size: 0 });
    if (kind !== "directory") break;
  }
  const tally = new Tally(undefined);
  const present = await listDestination(to, source, budget.signal);
  // The plan has the folders and the first file. It learns of the other files as they come.
  const plan = makePlan({ source, present, unchanged: new Set(), newRoot: undefined }, budget, tally);

  async function* filesAndLinks(): AsyncGenerator<FileEntry | LinkEntry> {
    for (; !next.done; next = await entries.next()) {
      const entry = next.value;
      if (entry.kind === "directory") throw unsafeEntry(entry.path, "is a folder that comes after a file");
      const there = present.entries.get(entry.path)?.kind;
      if (there === "directory") throw leftOut(entry.path, "is_directory");
      if (there) plan.replaced.set(entry.path, there);
      yield entry;
    }
  }
  const requireAllWritten = (): void => {
    const [first] = tally.unwritten;
    if (first) throw leftOut(first.relativePath, first.code);
  };
  requireAllWritten();
  await carryOut({ to, plan, budget, tally }, filesAndLinks());
  requireAllWritten();
}

function leftOut(path: string, code: string): FileError {
  return new FileError(code, `Cannot unpack ${show(path)}: ${fileFailure(code).message}.`, { path });
}
