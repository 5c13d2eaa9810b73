import { ConfigError } from "@execenv/core";
import type { DeleteSessionOptions } from "../lanes.ts";
import type { LaneRuntime } from "../runtime/lane-runtime.ts";
import { cacheName } from "../sessions/cache-name.ts";
import { eraseSession } from "../sessions/catalogue.ts";
import { Hold } from "../sessions/hold.ts";
import { folderOf, incarnationOf } from "../sessions/record.ts";
import { whenFree } from "../sessions/wait.ts";
import type { Signal } from "../store/store.ts";

export { forkSession, listSessions, listSnapshots } from "../sessions/catalogue.ts";

/** The lanes by the store that they share. Those without one are under `undefined`. */
export function byStore(lanes: readonly LaneRuntime[]): Map<string | undefined, LaneRuntime[]> {
  const groups = new Map<string | undefined, LaneRuntime[]>();
  for (const runtime of lanes) {
    const place = runtime.lane.snapshots?.place;
    groups.set(place, [...(groups.get(place) ?? []), runtime]);
  }
  return groups;
}

/** The lane whose store is meant: the named one, or any if all share one store, or else the default one. */
export function laneWithStore(
  all: readonly LaneRuntime[],
  named: LaneRuntime | undefined,
  defaultLane?: string,
): LaneRuntime {
  const stored = all.filter(({ lane }) => lane.snapshots);
  const chosen = named ?? (byStore(stored).size === 1 ? stored[0] : stored.find(({ name }) => name === defaultLane));
  if (chosen?.lane.snapshots) return chosen;
  const names = stored.map(({ name }) => name).join(", ");
  const message = names
    ? `Name a lane that has "snapshots", with the option "lane": one of ${names}.`
    : 'No lane has a store for sessions. Add "snapshots: { store: … }" to one.';
  throw new ConfigError("config.no_store", message, { key: ["lane"] });
}

/** Deletes a session from the store that these lanes share, if they have one, and its cache from each. */
export async function deleteSession(
  lanes: readonly LaneRuntime[],
  sessionId: string,
  { waitMs, abortSignal }: DeleteSessionOptions,
): Promise<void> {
  const [first] = lanes;
  const store = await first?.store();
  if (!first?.lane.snapshots || !store) return removeCaches(lanes, cacheName(sessionId), abortSignal);
  const claim = { store, sessionId, leaseMs: first.lane.snapshots.leaseMs, logger: first.logger, evenIfDamaged: true };
  const hold = await whenFree(() => Hold.take(claim, abortSignal), waitMs, abortSignal);
  try {
    // First, since only the store knows their names. If the record was damaged, the keys of the archives still do.
    const keys = await store.list(folderOf(sessionId), abortSignal);
    const incarnations = [
      ...(hold.isNew ? [] : [hold.record.incarnation]),
      ...keys.flatMap((key) => incarnationOf(key) ?? []),
    ];
    for (const one of new Set(incarnations)) await removeCaches(lanes, cacheName(sessionId, one), abortSignal);
    await eraseSession(hold, keys, abortSignal);
  } finally {
    await hold.giveBack();
  }
}

async function removeCaches(lanes: readonly LaneRuntime[], name: string, abortSignal: Signal): Promise<void> {
  for (const runtime of lanes.filter(({ lane }) => lane.cache)) {
    await runtime.withFleet(async (fleet) => fleet.removeCache?.(name, abortSignal), abortSignal);
  }
}
