import { randomBytes } from "node:crypto";
import { ConfigError, type ExecutionEnv } from "@execenv/core";
import { isRecord, onAbort, printable, show, throwIfAborted } from "@execenv/core/adapter";
import type { LaneOptions } from "@execenv/core/internal";
import { guardEnv, type Policy } from "@execenv/guard";
import type { Session } from "@execenv/sessions";
import { loadOpenSession, type OpenSession, type Placement } from "@execenv/sessions/internal";
import type { Lane } from "../config/read.ts";
import { withEvents } from "../events/observe.ts";
import { Reporter } from "../events/reporter.ts";
import { findTracer } from "../events/tracing.ts";
import { applyOverrides, type LoadedLane } from "../factory.ts";
import type { OpenOptions } from "../lanes.ts";
import { cacheName } from "../runtime/cache-name.ts";
import type { LaneRuntime } from "../runtime/lane-runtime.ts";
import { OpenedEnv } from "./opened-env.ts";
import { OpenResources } from "./resources.ts";
import { retryWhileBusy } from "./wait-for-session.ts";

interface OpenContext {
  runtime: LaneRuntime;
  request: OpenOptions;
  abortSignal: AbortSignal;
  /** If the open was aborted, returns the error that says why: the caller's signal, or `close`. */
  translateAbort(this: void, thrown: unknown): unknown;
}

/** Acquires a `maxOpen` slot, then the session's lock, then a sandbox. A failure releases all three. */
export async function open(context: OpenContext): Promise<OpenedEnv> {
  const { runtime, request, abortSignal } = context;
  const { lane, logger } = runtime;
  const { sessionId, labels = {} } = request;
  const overrides = Object.fromEntries(
    Object.entries(request.options ?? {}).filter(([, value]) => value !== undefined),
  );
  const identity = {
    lane: runtime.name,
    envId: randomBytes(8).toString("hex"),
    sessionId,
    labels: Object.freeze({ ...labels }),
  };
  const reporter = new Reporter({ onEvent: runtime.options.onEvent, tracer: await findTracer(), logger }, identity);
  const report = reporter.begin({ type: "open" });
  const resources = new OpenResources();
  try {
    await retryWhileBusy(() => acquireSlotAndLock(context, resources), request.waitMs, abortSignal);
    const loaded = await runtime.load(abortSignal);
    const options = applyOverrides(loaded.options, overrides);
    const withLabels = labelOptions(loaded, options, labels);
    const sessionOptions = sessionId !== undefined && {
      ...(lane.cache && { cache: { ...lane.cache, name: cacheName(sessionId, resources.openSession?.incarnation) } }),
      ...loaded.adapter.sessionOptions?.(sessionId, options),
    };
    const extraOptions = { ...overrides, ...sessionOptions };
    // A warm sandbox was created with the lane's options alone.
    const warm = Object.keys(extraOptions).length === 0 ? await runtime.pool?.take(abortSignal) : undefined;
    const sandbox = warm ?? (await runtime.startSandbox({ ...extraOptions, ...withLabels }, abortSignal));
    resources.sandbox = sandbox;
    const setUp = await resources.openSession?.setUp(sandbox, placementOf(lane, loaded, options), abortSignal);
    const { env = sandbox, session } = setUp ?? {};
    throwIfAborted(abortSignal);

    const guarded = applyPolicy(env, loaded.policy, session);
    const secrets = [...runtime.config.variables.used, ...Object.entries(isRecord(options.env) ? options.env : {})];
    const wrapped = reporter.hasListeners ? withEvents(guarded, reporter, secrets) : guarded;
    resources.wrapped = wrapped;
    const { workspace, reason, snapshot } = session ?? {};
    const sessionDetails = {
      ...(workspace && { workspace }),
      ...(reason && { reason }),
      ...(snapshot && { snapshot: snapshot.id }),
    };
    report(undefined, { warm: warm !== undefined, ...sessionDetails });
    return new OpenedEnv({ resources, wrapped, session, reporter, logger });
  } catch (thrown) {
    await resources.release();
    const error = context.translateAbort(thrown);
    report(error);
    throw error;
  }
}

/** Gives the slot back if the session is busy. Waiting for a session while holding a slot could deadlock. */
async function acquireSlotAndLock(context: OpenContext, resources: OpenResources): Promise<void> {
  const { runtime, abortSignal } = context;
  throwIfAborted(abortSignal);
  const mustQueue = runtime.isFull;
  const leaveQueue = new AbortController();
  const cancel = onAbort(abortSignal, () => leaveQueue.abort());
  const slot = runtime.acquireSlot(leaveQueue.signal).then((free) => void (resources.releaseSlot = free));
  slot.catch(() => {});
  try {
    resources.openSession = await createOpenSession(context);
    // Report a busy session now: the slot that we wait for may be held by the session's holder.
    if (mustQueue) await resources.openSession?.requireFree(abortSignal);
    await slot;
    await resources.openSession?.lock(abortSignal);
  } catch (thrown) {
    leaveQueue.abort();
    await slot.catch(() => {});
    await resources.release();
    throw thrown;
  } finally {
    cancel();
  }
}

async function createOpenSession({ runtime, request, abortSignal }: OpenContext): Promise<OpenSession | undefined> {
  const { sessionId, snapshot } = request;
  if (sessionId === undefined) return undefined;
  const { lane, logger } = runtime;
  // Load the adapter before the lock is taken, so that a lane which cannot load does not touch the session.
  const [store, sessions] = await Promise.all([runtime.store(), loadOpenSession(), runtime.load(abortSignal)]);
  const storage = store && lane.snapshots && { ...lane.snapshots, store };
  return new sessions.OpenSession({ sessionId, snapshot, storage, cachePath: lane.cache?.path, logger });
}

function placementOf(lane: Lane, { adapter }: LoadedLane, options: LaneOptions): Placement {
  return {
    ownsWorkspace: options.resume === undefined && adapter.ownsWorkspace?.(options as never) === true,
    scratchpad: lane.scratchpad ? (adapter.scratchpad ?? "local") : "none",
  };
}

/** The `labels` option for a new sandbox. An open cannot change the lane's labels: network policies may use them. */
function labelOptions(
  { adapter }: LoadedLane,
  options: LaneOptions,
  labels: Readonly<Record<string, string>>,
): LaneOptions {
  const existing = isRecord(options.labels) ? options.labels : {};
  const conflict = Object.keys(labels).find((name) => Object.hasOwn(existing, name) && existing[name] !== labels[name]);
  if (conflict !== undefined) {
    const message = `The label ${show(conflict)} is set by the lane, and open cannot change it. Choose another name.`;
    throw new ConfigError("config.not_overridable", printable(message), { key: ["labels", conflict] });
  }
  const isAttached = adapter.attachOption !== undefined && options[adapter.attachOption] !== undefined;
  const takesLabels = adapter.options?.labels !== undefined && !isAttached && Object.keys(labels).length > 0;
  for (const [name, value] of takesLabels ? Object.entries(labels) : []) {
    // Validate here, because the adapter never sees these labels if a warm sandbox is used.
    const problem = adapter.labelProblem?.(name, value);
    if (problem)
      throw new ConfigError("config.invalid", `open: The label ${show(name)} ${problem}.`, { key: ["labels", name] });
  }
  return takesLabels ? { labels: { ...existing, ...labels } } : {};
}

/** Adds the session's scratchpad and cache to the policy's roots. */
function applyPolicy(env: ExecutionEnv, policy: Policy | undefined, session: Session | undefined): ExecutionEnv {
  if (!policy) return env;
  const sessionFolders = [session?.scratchpad, session?.cache].filter((folder) => folder !== undefined);
  return guardEnv(env, { ...policy, roots: policy.roots && [...policy.roots, ...sessionFolders] });
}
