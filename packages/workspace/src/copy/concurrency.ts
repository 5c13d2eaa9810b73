/** Enough to hide the round trips of a slow connection, and to keep an env's channels busy. */
const MAX_CONCURRENT_CALLS = 16;

/** Maps items concurrently, and yields the results in order. It waits for all started calls, even after a failure. */
export async function* mapConcurrently<Item, Value>(
  items: AsyncIterable<Item> | Iterable<Item>,
  call: (item: Item) => Promise<Value>,
  mustFinishFirst: (item: Item) => boolean = () => false,
): AsyncGenerator<Value> {
  const running: Promise<Value>[] = [];
  try {
    for await (const item of items) {
      const value = call(item);
      // Avoid an unhandled rejection until the call is awaited below.
      value.catch(() => {});
      running.push(value);
      const allowed = mustFinishFirst(item) ? 0 : MAX_CONCURRENT_CALLS - 1;
      while (running.length > allowed) yield await (running.shift() as Promise<Value>);
    }
    while (running.length > 0) yield await (running.shift() as Promise<Value>);
  } finally {
    await Promise.allSettled(running);
  }
}

/** If `mustFinishFirst` is true for an item, its call finishes before the next item is requested. */
export async function forEachConcurrently<Item>(
  items: AsyncIterable<Item> | Iterable<Item>,
  call: (item: Item) => Promise<unknown>,
  mustFinishFirst?: (item: Item) => boolean,
): Promise<void> {
  for await (const _ of mapConcurrently(items, call, mustFinishFirst));
}

/** Groups entries by depth, shallowest first. The entries of one group can safely be processed concurrently. */
export function groupByDepth<Entry extends { path: string }>(entries: readonly Entry[]): Entry[][] {
  const levels: Entry[][] = [];
  for (const entry of entries) (levels[entry.path === "" ? 0 : entry.path.split("/").length] ??= []).push(entry);
  return levels.filter(Boolean);
}

export function deepestFirst<Entry extends { path: string }>(entries: readonly Entry[]): Entry[] {
  return groupByDepth(entries).reverse().flat();
}
