interface Capabilities {
  add?: readonly string[] | null | undefined;
  drop?: readonly string[] | null | undefined;
}

/** Whether `add` and `drop` are lists of names. A malformed value is passed on unmerged, for the cluster to reject. */
export function isCapabilityChange(value: Record<string, unknown>): boolean {
  const isNames = (list: unknown): boolean => Array.isArray(list) && list.every((name) => typeof name === "string");
  return [value.add, value.drop].every((list) => isNames(list ?? []));
}

/** Merges as Docker does: `drop` removes from our defaults, and `add` adds to them. `add: null` clears them. */
export function changeCapabilities(ours: Capabilities, theirs: Capabilities): Capabilities {
  const added = normalizeNames(theirs.add);
  const dropped = normalizeNames(theirs.drop);
  // Remove ALL from `drop`: containerd applies `drop` after `add`, which would leave no capability.
  if (added.includes("ALL")) return { ...theirs, add: ["ALL"], drop: dropped.filter((name) => name !== "ALL") };
  const keepsNone = dropped.includes("ALL") || theirs.add === null;
  const kept = keepsNone ? [] : normalizeNames(ours.add).filter((name) => !dropped.includes(name));
  return { ...theirs, add: [...new Set([...kept, ...added])], drop: ["ALL"] };
}

/** Removes the CAP_ prefix. containerd adds it to every name, and silently ignores the resulting CAP_CAP_ names. */
function normalizeNames(names: Capabilities["add"]): string[] {
  return (names ?? []).map((name) => name.toUpperCase().replace(/^CAP_/, ""));
}
