import { encodeName } from "@execenv/core/adapter";

/** Converts a name to a Latin-1 string with one character per byte, so that it compares and matches bytewise. */
export function toByteString(name: string): string {
  return /[\x80-\uffff]/.test(name) ? encodeName(name).toString("latin1") : name;
}

/** Sorts by the bytes of the path, as the env's listings do. A folder sorts before its contents. */
export function sortByRelativePath<T extends { relativePath: string }>(items: readonly T[]): T[] {
  return items
    .map((item) => ({ item, key: toByteString(item.relativePath) }))
    .sort((left, right) => (left.key < right.key ? -1 : Number(left.key > right.key)))
    .map(({ item }) => item);
}
