import { type RemoveOptions, unwrap } from "@execenv/core";
import { ownName } from "@execenv/core/adapter";
import type { Route } from "../resolve/trace.ts";
import { type GuardedCall, hasCode } from "./guarded-call.ts";
import { entriesAt, requireMayArrive, requireMayLeave } from "./trees.ts";

// These take along all that is below a path, which is inspected first wherever a rule could reach.

export async function rename(call: GuardedCall, to: string): Promise<void> {
  const { book, rules, files, abortSignal } = call;
  const { judge, traffic } = call.view;
  const newPath = unwrap(await judge.env.absolutePath(to, abortSignal));
  for (const path of [call.path, newPath]) ownName(path, rules);
  const [source, target] = await inOrder(permitEntry(call, call.path), permitEntry(call, newPath));
  await traffic.inTurn(abortSignal, async () => {
    if (isReached(call, source) || isReached(call, target)) {
      const underWay = traffic.below(source.landing, rules);
      const [moved, replaced] = await inOrder(entriesAt(call, source, true), entriesAt(call, target, false));
      requireMayLeave(book, source, moved);
      requireMayLeave(book, target, replaced);
      requireMayArrive(book, target, [...moved, ...underWay], source.landing);
    }
    traffic.noteRename(source.landing, target.landing, rules);
    unwrap(await files.renameFile(source.operand, target.operand, abortSignal));
  });
}

/** It needs no turn, as no guarded call can put something protected below the path meanwhile. */
export async function remove(call: GuardedCall, options: RemoveOptions | undefined): Promise<void> {
  ownName(call.path, call.rules);
  try {
    const route = await permitEntry(call, call.path);
    if (isReached(call, route)) {
      requireMayLeave(call.book, route, await entriesAt(call, route, options?.recursive === true));
    }
    unwrap(await call.files.remove(route.operand, options));
  } catch (thrown) {
    if (!(options?.force && hasCode(thrown, "not_found"))) throw thrown;
  }
}

async function permitEntry(call: GuardedCall, path: string): Promise<Route> {
  const route = await call.permit("write", "never", path);
  call.book.requireNotRoot(route.landing);
  return route;
}

function isReached({ book }: GuardedCall, { landing, aliases }: Route): boolean {
  return [landing, ...aliases].some((path) => book.reachesBelow(path));
}

/** Both at once, but the first one's failure wins whichever comes sooner. */
async function inOrder<T>(first: Promise<T>, second: Promise<T>): Promise<[T, T]> {
  await Promise.allSettled([first, second]);
  return [await first, await second];
}
