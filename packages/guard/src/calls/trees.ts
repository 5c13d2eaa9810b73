import { unwrap } from "@execenv/core";
import { show } from "@execenv/core/adapter";
import type { Rulebook } from "../policy/rulebook.ts";
import type { Route } from "../resolve/trace.ts";
import { rebase } from "../spelling.ts";
import { Denial } from "../verdict.ts";
import { type GuardedCall, hasCode } from "./guarded-call.ts";
import type { Entry } from "./traffic.ts";

/** What is at a landing and, if `deep`, below it. Nothing, if the call itself is going to fail for lack of it. */
export async function entriesAt(call: GuardedCall, { landing }: Route, deep: boolean): Promise<Entry[]> {
  const { files, abortSignal } = call;
  const [top, below] = await Promise.all([
    files.fileInfo(landing, abortSignal),
    deep ? files.walk(landing, { abortSignal }) : undefined,
  ]);
  if (!top.ok && hasCode(top.error, "not_found", "not_directory")) return [];
  const info = unwrap(top);
  if (!below || info.kind !== "directory") return [info];
  const isClosed = below.ok ? !below.value.complete : below.error.code === "permission_denied";
  if (isClosed) throw new Denial("unresolved", landing, "Not all below it can be read, and a rule may cover that.");
  return [info, ...unwrap(below).entries];
}

/** Throws unless these entries may go from below `route`. */
export function requireMayLeave(book: Rulebook, route: Route, entries: readonly Entry[]): void {
  for (const { path, kind } of entries) {
    requireChangeable(book, route, path);
    if (kind === "symlink") book.requireOffTheWay(path);
  }
}

/** Throws unless these entries, which are spelled below `from`, may appear below `route`. */
export function requireMayArrive(book: Rulebook, route: Route, entries: readonly Entry[], from: string): void {
  for (const entry of entries) {
    const path = rebase(entry.path, from, route.landing, book.rules);
    requireChangeable(book, route, path);
    if (entry.kind !== "symlink") continue;
    book.requireOffTheWay(path);
    book.requireNoPatternThrough(path);
  }
}

function requireChangeable(book: Rulebook, { landing, aliases }: Route, path: string): void {
  try {
    for (const folder of new Set([landing, ...aliases])) {
      const name = rebase(path, landing, folder, book.rules);
      book.requireNotDenied(name);
      book.requireNotReadOnly(name);
    }
  } catch (thrown) {
    if (!(thrown instanceof Denial)) throw thrown;
    const { hop, rule } = thrown.verdict;
    throw new Denial("holds_rule", hop, `That would change what the rule ${show(rule)} protects below it.`, rule);
  }
}
