/** Enough to hide a slow link's round trips, and to keep an env's channels busy. */
const WIDTH = 16;

/** Maps with several calls under way, in order. No call is left running when it ends, however it ends. */
export async function* mapOverlapped<Item, Value>(
  items: AsyncIterable<Item> | Iterable<Item>,
  call: (item: Item) => Promise<Value>,
  mustFinishFirst: (item: Item) => boolean = () => false,
): AsyncGenerator<Value> {
  const running: Promise<Value>[] = [];
  try {
    for await (const item of items) {
      const value = call(item);
      // It is awaited in its turn; until then a failure must not count as unhandled.
      value.catch(() => {});
      running.push(value);
      const allowed = mustFinishFirst(item) ? 0 : WIDTH - 1;
      while (running.length > allowed) yield await (running.shift() as Promise<Value>);
    }
    while (running.length > 0) yield await (running.shift() as Promise<Value>);
  } finally {
    await Promise.allSettled(running);
  }
}

/** `mustFinishFirst` names the items whose call must end before the next item is asked for. */
export async function eachOverlapped<Item>(
  items: AsyncIterable<Item> | Iterable<Item>,
  call: (item: Item) => Promise<unknown>,
  mustFinishFirst?: (item: Item) => boolean,
): Promise<void> {
  for await (const _ of mapOverlapped(items, call, mustFinishFirst));
}

/** Entries by their depth, from the root down. Those of one level can be handled at once. */
export function inLevels<Entry extends { path: string }>(entries: readonly Entry[]): Entry[][] {
  const levels: Entry[][] = [];
  for (const entry of entries) (levels[entry.path === "" ? 0 : entry.path.split("/").length] ??= []).push(entry);
  return levels.filter(Boolean);
}

export function deepestFirst<Entry extends { path: string }>(entries: readonly Entry[]): Entry[] {
  return inLevels(entries).reverse().flat();
}
