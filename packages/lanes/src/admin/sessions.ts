import { ConfigError } from "@execenv/core";
import { deleteSession as deleteFromStore } from "@execenv/sessions";
import type { OptionalSignal } from "@execenv/sessions/store";
import type { DeleteSessionOptions } from "../lanes.ts";
import { retryWhileBusy } from "../open/wait-for-session.ts";
import { cacheName } from "../runtime/cache-name.ts";
import type { LaneRuntime } from "../runtime/lane-runtime.ts";

export { forkSession, listSessions, listSnapshots } from "@execenv/sessions";

/** Groups the lanes by their store. Lanes without a store are under the key `undefined`. */
export function groupByStore(lanes: readonly LaneRuntime[]): Map<string | undefined, LaneRuntime[]> {
  const groups = new Map<string | undefined, LaneRuntime[]>();
  for (const runtime of lanes) {
    const storeId = runtime.lane.snapshots?.place;
    groups.set(storeId, [...(groups.get(storeId) ?? []), runtime]);
  }
  return groups;
}

/** The lane whose store a call uses: `named`, or any lane if all share one store, or else the default lane. */
export function laneWithStore(
  all: readonly LaneRuntime[],
  named: LaneRuntime | undefined,
  defaultLane?: string,
): LaneRuntime {
  const stored = all.filter(({ lane }) => lane.snapshots);
  const chosen =
    named ?? (groupByStore(stored).size === 1 ? stored[0] : stored.find(({ name }) => name === defaultLane));
  if (chosen?.lane.snapshots) return chosen;
  const names = stored.map(({ name }) => name).join(", ");
  const message = names
    ? `Name a lane that has "snapshots", with the option "lane": one of ${names}.`
    : 'No lane has a store for sessions. Add "snapshots: { store: … }" to one.';
  throw new ConfigError("config.no_store", message, { key: ["lane"] });
}

/** Deletes a session from the store that these lanes share, if any, and removes its cache volume from each lane. */
export async function deleteSession(
  lanes: readonly LaneRuntime[],
  sessionId: string,
  { waitMs, abortSignal }: DeleteSessionOptions,
): Promise<void> {
  const [first] = lanes;
  const store = await first?.store();
  if (!first?.lane.snapshots || !store) return removeCaches(lanes, cacheName(sessionId), abortSignal);
  const request = { store, sessionId, leaseMs: first.lane.snapshots.leaseMs, logger: first.logger };
  const removeCache = (incarnation: string) => removeCaches(lanes, cacheName(sessionId, incarnation), abortSignal);
  await retryWhileBusy(() => deleteFromStore(request, removeCache, abortSignal), waitMs, abortSignal);
}

async function removeCaches(lanes: readonly LaneRuntime[], name: string, abortSignal: OptionalSignal): Promise<void> {
  for (const runtime of lanes.filter(({ lane }) => lane.cache)) {
    await runtime.withFleet(async (fleet) => fleet.removeCache?.(name, abortSignal), abortSignal);
  }
}
