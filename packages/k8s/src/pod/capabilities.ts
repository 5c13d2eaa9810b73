interface Capabilities {
  add?: readonly string[] | null | undefined;
  drop?: readonly string[] | null | undefined;
}

/** Anything else is left for the cluster to refuse. */
export function isCapabilityChange(value: Record<string, unknown>): boolean {
  const isNames = (list: unknown): boolean => Array.isArray(list) && list.every((name) => typeof name === "string");
  return [value.add, value.drop].every((list) => isNames(list ?? []));
}

/** As in Docker: `drop` takes from ours, and `add` joins what is left. `add: null` removes ours. */
export function changeCapabilities(ours: Capabilities, theirs: Capabilities): Capabilities {
  const added = plainNames(theirs.add);
  const dropped = plainNames(theirs.drop);
  // containerd drops ALL after it has added ALL, which would leave none.
  if (added.includes("ALL")) return { ...theirs, add: ["ALL"], drop: dropped.filter((name) => name !== "ALL") };
  const keepsNone = dropped.includes("ALL") || theirs.add === null;
  const kept = keepsNone ? [] : plainNames(ours.add).filter((name) => !dropped.includes(name));
  return { ...theirs, add: [...new Set([...kept, ...added])], drop: ["ALL"] };
}

/** containerd puts CAP_ before every name, and passes over one that it then does not know. */
function plainNames(names: Capabilities["add"]): string[] {
  return (names ?? []).map((name) => name.toUpperCase().replace(/^CAP_/, ""));
}
