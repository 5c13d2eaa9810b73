import { encodeName } from "@execenv/core/adapter";

/** A name with one character for each of its bytes. */
export function toByteString(name: string): string {
  return /[\x80-\uffff]/.test(name) ? encodeName(name).toString("latin1") : name;
}

/** Sorts as the env's own listings do, by bytes, which puts a folder before what it holds. */
export function sortByRelativePath<T extends { relativePath: string }>(items: readonly T[]): T[] {
  return items
    .map((item) => ({ item, key: toByteString(item.relativePath) }))
    .sort((left, right) => (left.key < right.key ? -1 : Number(left.key > right.key)))
    .map(({ item }) => item);
}
