import type { Store } from "@execenv/sessions/store";
import { checkCall, checkSessionId } from "../call-options.ts";
import type { Lanes } from "../lanes.ts";
import type { LaneRuntime } from "../runtime/lane-runtime.ts";
import { settle } from "../settle.ts";
import { listSandboxes, prune } from "./sandboxes.ts";

type Upkeep = Pick<
  Lanes,
  "listSessions" | "listSnapshots" | "forkSession" | "deleteSession" | "listSandboxes" | "prune"
>;

/** A program that has no sessions does not load their code. */
const loadAdmin = () => import("./sessions.ts");

/** The calls on what stores and back ends hold, whichever process has put it there. */
export function createUpkeep(
  all: readonly LaneRuntime[],
  runtimeOf: (name: string) => LaneRuntime,
  defaultLane: string | undefined,
): Upkeep {
  const named = (lane: string | undefined): LaneRuntime | undefined =>
    lane === undefined ? undefined : runtimeOf(lane);
  const chosen = (lane: string | undefined): readonly LaneRuntime[] => (lane === undefined ? all : [runtimeOf(lane)]);
  const storeOf = async (lane: string | undefined): Promise<Store> =>
    (await (await loadAdmin()).laneWithStore(all, named(lane), defaultLane).store()) as Store;

  return {
    listSessions: (options = {}) =>
      settle(async () => {
        checkCall("listSessions", options, ["lane"]);
        return (await loadAdmin()).listSessions(await storeOf(options.lane), options.abortSignal);
      }),
    listSnapshots: (sessionId, options = {}) =>
      settle(async () => {
        checkSessionId("listSnapshots", sessionId);
        checkCall("listSnapshots", options, ["lane"]);
        return (await loadAdmin()).listSnapshots(await storeOf(options.lane), sessionId, options.abortSignal);
      }),
    forkSession: (from, to, options = {}) =>
      settle(async () => {
        for (const id of [from, to]) checkSessionId("forkSession", id);
        checkCall("forkSession", options, ["lane", "snapshot"]);
        const { lane, snapshot, abortSignal } = options;
        return (await loadAdmin()).forkSession(await storeOf(lane), { from, to, snapshot }, abortSignal);
      }),
    deleteSession: (sessionId, options = {}) =>
      settle(async () => {
        checkSessionId("deleteSession", sessionId);
        checkCall("deleteSession", options, ["lane", "waitMs"]);
        const { byStore, deleteSession } = await loadAdmin();
        const only = named(options.lane);
        for (const lanes of byStore(all).values()) {
          if (!only || lanes.includes(only)) await deleteSession(lanes, sessionId, options);
        }
      }),
    listSandboxes: (options = {}) =>
      settle(async () => {
        checkCall("listSandboxes", options, ["lane", "labels"]);
        return listSandboxes(chosen(options.lane), options);
      }),
    prune: (options = {}) =>
      settle(async () => {
        checkCall("prune", options, ["lane", "labels", "dryRun"]);
        return prune(chosen(options.lane), options);
      }),
  };
}
