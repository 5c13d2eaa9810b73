import { type RemoveOptions, unwrap } from "@execenv/core";
import { ownName } from "@execenv/core/adapter";
import { hasCode } from "@execenv/core/internal";
import { paths } from "../paths.ts";
import type { ResolvedPath } from "../resolve/resolve-path.ts";
import { entriesAt, requireMayCreate, requireMayRemove } from "./folder-checks.ts";
import type { GuardedCall } from "./guarded-call.ts";

// Renames and removals affect everything below a path, so its entries are checked if a rule could match there.

export async function rename(call: GuardedCall, to: string): Promise<void> {
  const { policy, files, abortSignal } = call;
  const { enforcer, writes } = call.context;
  const newPath = unwrap(await enforcer.env.absolutePath(to, abortSignal));
  for (const path of [call.path, newPath]) ownName(path, paths);
  const [source, target] = await inOrder(permitEntry(call, call.path), permitEntry(call, newPath));
  await writes.lock.run(async () => {
    if (hasRuleBelow(call, source) || hasRuleBelow(call, target)) {
      const beingWritten = writes.below(source.landing);
      const [moved, replaced] = await inOrder(entriesAt(call, source, true), entriesAt(call, target, false));
      requireMayRemove(policy, source, moved);
      requireMayRemove(policy, target, replaced);
      requireMayCreate(policy, target, [...moved, ...beingWritten], source.landing);
    }
    writes.recordRename(source.landing, target.landing);
    unwrap(await files.renameFile(source.callPath, target.callPath, abortSignal));
  }, abortSignal);
}

/** This needs no lock: no guarded call can put anything protected below the path in the meantime. */
export async function remove(call: GuardedCall, options: RemoveOptions | undefined): Promise<void> {
  ownName(call.path, paths);
  try {
    const resolved = await permitEntry(call, call.path);
    if (hasRuleBelow(call, resolved)) {
      requireMayRemove(call.policy, resolved, await entriesAt(call, resolved, options?.recursive === true));
    }
    unwrap(await call.files.remove(resolved.callPath, options));
  } catch (thrown) {
    if (!(options?.force && hasCode(thrown, "not_found"))) throw thrown;
  }
}

async function permitEntry(call: GuardedCall, path: string): Promise<ResolvedPath> {
  const resolved = await call.permit("write", "never", path);
  call.policy.requireNotRoot(resolved.landing);
  return resolved;
}

function hasRuleBelow({ policy }: GuardedCall, { landing, aliases }: ResolvedPath): boolean {
  return [landing, ...aliases].some((path) => policy.reachesBelow(path));
}

/** Like `Promise.all`, but if both fail, the first one's error is thrown whichever failed sooner. */
async function inOrder<T>(first: Promise<T>, second: Promise<T>): Promise<[T, T]> {
  await Promise.allSettled([first, second]);
  return [await first, await second];
}
