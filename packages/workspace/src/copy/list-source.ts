import { unsafeEntry } from "../archive/errors.ts";
import { NameChecker } from "../archive/name-checker.ts";
import type { Budget } from "../budget.ts";
import { listTree, type TreeFilter } from "../tree/index.ts";
import { type Listed, listedAs } from "./listed.ts";
import type { Place } from "./place.ts";

/** The source's entries, each after its folder. Whatever the source later sends is held against this list. */
export async function listSource({ env, root }: Place, filter: TreeFilter, budget: Budget): Promise<Listed[]> {
  const names = new NameChecker();
  return (await listTree(env, root, filter, budget)).map((info) => {
    const entry = listedAs(info.relativePath, info);
    names.admit(entry);
    if (!Number.isSafeInteger(entry.size) || entry.size < 0) throw unsafeEntry(entry.path, "has an impossible size");
    return entry;
  });
}
