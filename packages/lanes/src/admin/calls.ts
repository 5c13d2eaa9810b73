import { toResult } from "@execenv/core/internal";
import { loadSessionAdmin } from "@execenv/sessions/internal";
import { checkCall, checkSessionId } from "../call-options.ts";
import type { Lanes } from "../lanes.ts";
import type { LaneRuntime } from "../runtime/lane-runtime.ts";
import { listSandboxes, prune } from "./sandboxes.ts";
import { chooseStore, deleteSession, groupByStore } from "./sessions.ts";

type AdminCalls = Pick<
  Lanes,
  "listSessions" | "listSnapshots" | "forkSession" | "deleteSession" | "listSandboxes" | "prune"
>;

/** The methods of `Lanes` that manage stored sessions and sandboxes, including those of other processes. */
export function createAdminCalls(
  all: readonly LaneRuntime[],
  runtimeOf: (name: string) => LaneRuntime,
  defaultLane: string | undefined,
): AdminCalls {
  const named = (lane: string | undefined) => (lane === undefined ? undefined : runtimeOf(lane));
  const chosen = (lane: string | undefined) => (lane === undefined ? all : [runtimeOf(lane)]);
  const storeOf = (lane: string | undefined) => chooseStore(all, named(lane), defaultLane);

  return {
    listSessions: (options = {}) =>
      toResult(async () => {
        checkCall("listSessions", options, ["lane"]);
        return (await loadSessionAdmin()).listSessions(await storeOf(options.lane), options.abortSignal);
      }),
    listSnapshots: (sessionId, options = {}) =>
      toResult(async () => {
        checkSessionId("listSnapshots", sessionId);
        checkCall("listSnapshots", options, ["lane"]);
        return (await loadSessionAdmin()).listSnapshots(await storeOf(options.lane), sessionId, options.abortSignal);
      }),
    forkSession: (from, to, options = {}) =>
      toResult(async () => {
        for (const id of [from, to]) checkSessionId("forkSession", id);
        checkCall("forkSession", options, ["lane", "snapshot"]);
        const { lane, snapshot, abortSignal } = options;
        return (await loadSessionAdmin()).forkSession(await storeOf(lane), { from, to, snapshot }, abortSignal);
      }),
    deleteSession: (sessionId, options = {}) =>
      toResult(async () => {
        checkSessionId("deleteSession", sessionId);
        checkCall("deleteSession", options, ["lane", "waitMs"]);
        const only = named(options.lane);
        for (const lanes of groupByStore(all)) {
          if (!only || lanes.includes(only)) await deleteSession(lanes, sessionId, options);
        }
      }),
    listSandboxes: (options = {}) =>
      toResult(async () => {
        checkCall("listSandboxes", options, ["lane", "labels"]);
        return listSandboxes(chosen(options.lane), options);
      }),
    prune: (options = {}) =>
      toResult(async () => {
        checkCall("prune", options, ["lane", "labels", "dryRun"]);
        return prune(chosen(options.lane), options);
      }),
  };
}
