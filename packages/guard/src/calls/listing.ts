import { type FileInfo, unwrap, type WalkOptions, type WalkResult } from "@execenv/core";
import { rebase } from "../paths.ts";
import type { ResolvedPath } from "../resolve/resolve-path.ts";
import type { GuardedCall } from "./guarded-call.ts";

/** Drops the entries that are denied under any path to their folder, and gives the rest the path that the caller wrote. */
export function visibleEntries(call: GuardedCall, resolved: ResolvedPath, entries: FileInfo[]): FileInfo[] {
  const { policy, path: givenPath } = call;
  const folders = [...new Set([resolved.landing, ...resolved.aliases])];
  const below = (folder: string, { path }: FileInfo): string => rebase(path, resolved.callPath, folder);
  return entries
    .filter((entry) => policy.deny.length === 0 || !folders.some((folder) => policy.isDenied(below(folder, entry))))
    .map((entry) => (givenPath === resolved.callPath ? entry : { ...entry, path: below(givenPath, entry) }));
}

/** A walk in which denied entries do not count against `maxEntries`. */
export async function walkVisible(
  call: GuardedCall,
  resolved: ResolvedPath,
  options?: WalkOptions,
): Promise<WalkResult> {
  const wanted = options?.maxEntries ?? Number.POSITIVE_INFINITY;
  const skipDirs = [...(options?.skipDirs ?? []), ...call.policy.deniedNames];
  for (let request = { ...options, skipDirs }; ; ) {
    const found = unwrap(await call.files.walk(resolved.callPath, request));
    const entries = visibleEntries(call, resolved, found.entries);
    const wasTruncated = !found.complete && found.entries.length === request.maxEntries;
    if (!wasTruncated || entries.length > wanted || call.policy.deny.length === 0) {
      return { entries: entries.slice(0, wanted), complete: found.complete && entries.length <= wanted };
    }
    // Denied entries used up the limit, so walk again with a larger one.
    request = { ...request, maxEntries: found.entries.length * 4 + 1 };
  }
}
