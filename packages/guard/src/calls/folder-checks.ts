import { unwrap } from "@execenv/core";
import { show } from "@execenv/core/adapter";
import { hasCode } from "@execenv/core/internal";
import { rebase } from "../paths.ts";
import type { ResolvedPolicy } from "../policy/resolved-policy.ts";
import type { ResolvedPath } from "../resolve/resolve-path.ts";
import { Denial } from "../verdict.ts";
import type { GuardedCall } from "./guarded-call.ts";
import type { Entry } from "./running-writes.ts";

/** Lists the entry at a path and, if `deep`, all below it. A missing path gives an empty list. */
export async function entriesAt(call: GuardedCall, { landing }: ResolvedPath, deep: boolean): Promise<Entry[]> {
  const { files, abortSignal } = call;
  const [top, below] = await Promise.all([
    files.fileInfo(landing, abortSignal),
    deep ? files.walk(landing, { abortSignal }) : undefined,
  ]);
  if (!top.ok && hasCode(top.error, "not_found", "not_directory")) return [];
  const info = unwrap(top);
  if (!below || info.kind !== "directory") return [info];
  const isUnreadable = below.ok ? !below.value.complete : below.error.code === "permission_denied";
  if (isUnreadable)
    throw new Denial("unresolved", landing, "Part of it cannot be listed, and a rule may cover that part.");
  return [info, ...unwrap(below).entries];
}

/** Throws unless these entries, which are below `resolved`, may be removed or moved away. */
export function requireMayRemove(policy: ResolvedPolicy, resolved: ResolvedPath, entries: readonly Entry[]): void {
  for (const { path, kind } of entries) {
    requireChangeable(policy, resolved, path);
    if (kind === "symlink") policy.requireNotOnRulePath(path);
  }
}

/** Throws unless these entries, which are below `from`, may be created or moved below `resolved`. */
export function requireMayCreate(
  policy: ResolvedPolicy,
  resolved: ResolvedPath,
  entries: readonly Entry[],
  from: string,
): void {
  for (const entry of entries) {
    const path = rebase(entry.path, from, resolved.landing);
    requireChangeable(policy, resolved, path);
    if (entry.kind !== "symlink") continue;
    policy.requireNotOnRulePath(path);
    policy.requireNoPatternThrough(path);
  }
}

function requireChangeable(policy: ResolvedPolicy, { landing, aliases }: ResolvedPath, path: string): void {
  try {
    for (const folder of new Set([landing, ...aliases])) {
      const name = rebase(path, landing, folder);
      policy.requireNotDenied(name);
      policy.requireNotReadOnly(name);
    }
  } catch (thrown) {
    if (!(thrown instanceof Denial)) throw thrown;
    const { hop, rule } = thrown.verdict;
    throw new Denial("holds_rule", hop, `That would change what the rule ${show(rule)} protects below it.`, rule);
  }
}
