import { throwIfAborted } from "@execenv/core/adapter";
import type { FileEntry, LinkEntry } from "../archive/entry.ts";
import type { Budget } from "../budget.ts";
import { CallWriter } from "./call-writer.ts";
import type { Listed } from "./listed.ts";
import type { Destination } from "./open-places.ts";
import type { Place } from "./place.ts";
import type { Plan } from "./plan.ts";
import { readEntries } from "./read-entries.ts";
import type { Tally } from "./tally.ts";
import { TarWriter } from "./tar-writer.ts";
import { WindDown } from "./wind-down.ts";

interface Transfer {
  from: Place;
  to: Destination;
  plan: Plan;
  budget: Budget;
  tally: Tally;
}

/** Carries out a plan. */
export async function transfer({ from, to, plan, budget, tally }: Transfer): Promise<void> {
  tally.totals = {
    totalEntries: plan.newFolders.length + plan.filesAndLinks.length,
    totalBytes: plan.filesAndLinks.reduce((sum, { kind, size }) => sum + (kind === "file" ? size : 0), 0),
  };
  await carryOut({ to, plan, budget, tally }, readWithinBudget(from, plan.filesAndLinks, budget, tally));
}

/** The destination's part of a transfer. */
export async function carryOut(
  { to, plan, budget, tally }: Omit<Transfer, "from">,
  entries: AsyncIterable<FileEntry | LinkEntry>,
): Promise<void> {
  throwIfAborted(budget.signal);
  using windDown = new WindDown(budget.signal);
  const writer = new (to.tar ? TarWriter : CallWriter)(to, plan, tally, windDown.signal);
  try {
    await writer.write(entries);
  } catch (thrown) {
    // The first failure is the one to report.
    await writer.finish().catch(() => {});
    throw thrown;
  }
  await writer.finish();
}

async function* readWithinBudget(
  from: Place,
  listed: readonly Listed[],
  budget: Budget,
  tally: Tally,
): AsyncGenerator<FileEntry | LinkEntry> {
  const paid = new Map(listed.map(({ path, size }) => [path, size]));
  const { signal } = budget;
  for await (const entry of readEntries(from, listed, { signal, skip: (path, code) => budget.skip(path, code) })) {
    throwIfAborted(signal);
    if (entry.kind === "symlink") {
      yield entry;
      continue;
    }
    // A file may have grown since it was listed, or the listing may have lied.
    const growth = entry.size - (paid.get(entry.path) ?? 0);
    if (growth > 0 && !budget.takeBytes(growth)) break;
    yield entry.content instanceof Uint8Array ? entry : { ...entry, content: tally.watch(entry.path, entry.content) };
  }
}
