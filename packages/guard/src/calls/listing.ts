import { type FileInfo, unwrap, type WalkOptions, type WalkResult } from "@execenv/core";
import type { Route } from "../resolve/trace.ts";
import { rebase } from "../spelling.ts";
import type { GuardedCall } from "./guarded-call.ts";

/** A folder's entries as the caller spelled the folder, without those that are denied by any of its names. */
export function visibleEntries(call: GuardedCall, route: Route, entries: FileInfo[]): FileInfo[] {
  const { book, rules, path: spelled } = call;
  const names = [...new Set([route.landing, ...route.aliases])];
  const below = (folder: string, { path }: FileInfo): string => rebase(path, route.operand, folder, rules);
  return entries
    .filter((entry) => book.deny.length === 0 || !names.some((name) => book.isDenied(below(name, entry))))
    .map((entry) => (spelled === route.operand ? entry : { ...entry, path: below(spelled, entry) }));
}

/** A walk in which denied entries do not count against `maxEntries`. */
export async function walkVisible(call: GuardedCall, route: Route, options?: WalkOptions): Promise<WalkResult> {
  const wanted = options?.maxEntries ?? Number.POSITIVE_INFINITY;
  const skipDirs = [...(options?.skipDirs ?? []), ...call.book.deniedNames];
  for (let asked = { ...options, skipDirs }; ; ) {
    const found = unwrap(await call.files.walk(route.operand, asked));
    const entries = visibleEntries(call, route, found.entries);
    const wasCut = !found.complete && found.entries.length === asked.maxEntries;
    if (!wasCut || entries.length > wanted || call.book.deny.length === 0) {
      return { entries: entries.slice(0, wanted), complete: found.complete && entries.length <= wanted };
    }
    asked = { ...asked, maxEntries: found.entries.length * 4 + 1 };
  }
}
