import { randomBytes } from "node:crypto";
import { ConfigError, type ExecutionEnv } from "@execenv/core";
import { isRecord, onAbort, printable, show, throwIfAborted } from "@execenv/core/adapter";
import { guardEnv, type Policy } from "@execenv/guard";
import type { OpenSession, Placement, Session } from "@execenv/sessions";
import type { Options } from "../config/options.ts";
import type { Lane } from "../config/read.ts";
import type { Variables } from "../config/variables.ts";
import { observe } from "../events/observe.ts";
import { type Listeners, Reporter } from "../events/reporter.ts";
import { findTracer } from "../events/tracing.ts";
import { type LoadedLane, layOver } from "../factory.ts";
import type { OpenOptions } from "../lanes.ts";
import { cacheName } from "../runtime/cache-name.ts";
import type { LaneRuntime } from "../runtime/lane-runtime.ts";
import { OpenedEnv } from "./opened-env.ts";
import { Holdings } from "./resources.ts";
import { whenFree } from "./wait-for-session.ts";

interface Opening {
  runtime: LaneRuntime;
  request: OpenOptions;
  variables: Variables;
  onEvent: Listeners["onEvent"];
  abortSignal: AbortSignal;
  /** Turns an abort into what has caused it. */
  explain(this: void, thrown: unknown): unknown;
}

/** Takes a place in the queue, then the session, then a sandbox. A failure gives all of them back. */
export async function open(opening: Opening): Promise<OpenedEnv> {
  const { runtime, request, variables, onEvent, abortSignal } = opening;
  const { sessionId, labels = {} } = request;
  const overrides = Object.fromEntries(
    Object.entries(request.options ?? {}).filter(([, value]) => value !== undefined),
  );
  const subject = {
    lane: runtime.name,
    envId: randomBytes(8).toString("hex"),
    sessionId,
    labels: Object.freeze({ ...labels }),
  };
  const reporter = new Reporter({ onEvent, tracer: await findTracer(), logger: runtime.logger }, subject);
  const report = reporter.begin({ type: "open" });
  const holdings = new Holdings();
  try {
    await whenFree(() => admit(opening, holdings), request.waitMs, abortSignal);
    const loaded = await runtime.load(abortSignal);
    const options = layOver(loaded.options, overrides);
    const labelled = labelOptions(loaded, options, labels);
    const { lane } = runtime;
    const sessionOptions = sessionId !== undefined && {
      ...(lane.cache && { cache: { ...lane.cache, name: cacheName(sessionId, holdings.turn?.incarnation) } }),
      ...loaded.adapter.sessionOptions?.(sessionId, options),
    };
    const particular = { ...overrides, ...sessionOptions };
    const warm = Object.keys(particular).length === 0 ? await runtime.takeWarm(abortSignal) : undefined;
    const sandbox = warm ?? (await runtime.startCold({ ...particular, ...labelled }, abortSignal));
    holdings.sandbox = sandbox;
    const { env, session } = (await holdings.turn?.enter(sandbox, placementOf(lane, loaded, options), abortSignal)) ?? {
      env: sandbox,
      session: undefined,
    };
    throwIfAborted(abortSignal);

    const guarded = underPolicy(env, loaded.policy, session);
    const secrets = [...variables.used, ...Object.entries(isRecord(options.env) ? options.env : {})];
    const served = reporter.isHeard ? observe(guarded, reporter, secrets) : guarded;
    holdings.served = served;
    const { workspace, reason, snapshot } = session ?? {};
    const found = {
      ...(workspace && { workspace }),
      ...(reason && { reason }),
      ...(snapshot && { snapshot: snapshot.id }),
    };
    report(undefined, { warm: warm !== undefined, ...found });
    return new OpenedEnv({ holdings, served, session, reporter, logger: runtime.logger });
  } catch (thrown) {
    await holdings.giveUp();
    const error = opening.explain(thrown);
    report(error);
    throw error;
  }
}

/** Whoever has a session also has a place, and whoever waits for a session has none. So no two wait for each other. */
async function admit(opening: Opening, holdings: Holdings): Promise<void> {
  const { runtime, abortSignal } = opening;
  throwIfAborted(abortSignal);
  const mustQueue = runtime.isFull;
  const leaving = new AbortController();
  const cancel = onAbort(abortSignal, () => leaving.abort());
  const placing = runtime.takePlace(leaving.signal).then((free) => void (holdings.freePlace = free));
  placing.catch(() => {});
  try {
    holdings.turn = await turnOf(opening);
    // The answer must not wait for the holder's own place.
    if (mustQueue) await holdings.turn?.requireFree(abortSignal);
    await placing;
    await holdings.turn?.claim(abortSignal);
  } catch (thrown) {
    leaving.abort();
    await placing.catch(() => {});
    await holdings.giveUp();
    throw thrown;
  } finally {
    cancel();
  }
}

async function turnOf({ runtime, request, abortSignal }: Opening): Promise<OpenSession | undefined> {
  const { sessionId, snapshot } = request;
  if (sessionId === undefined) return undefined;
  const { lane, logger } = runtime;
  const [, store, sessions] = await Promise.all([
    runtime.load(abortSignal),
    runtime.store(),
    import("@execenv/sessions"),
  ]);
  const storage = store && lane.snapshots && { ...lane.snapshots, store };
  return new sessions.OpenSession({ sessionId, snapshot, storage, cachePath: lane.cache?.path, logger });
}

function placementOf(lane: Lane, { adapter }: LoadedLane, options: Options): Placement {
  return {
    ownsWorkspace: options.resume === undefined && adapter.ownsWorkspace?.(options as never) === true,
    scratchpad: lane.scratchpad ? (adapter.scratchpad ?? "local") : "none",
  };
}

/** The lane's own labels may decide what a sandbox can reach, so an open cannot change them. */
function labelOptions({ adapter }: LoadedLane, options: Options, labels: Readonly<Record<string, string>>): Options {
  const own = isRecord(options.labels) ? options.labels : {};
  const clash = Object.keys(labels).find((name) => Object.hasOwn(own, name) && own[name] !== labels[name]);
  if (clash !== undefined) {
    const message = `The label ${show(clash)} is set by the lane, and open cannot change it. Choose another name.`;
    throw new ConfigError("config.not_overridable", printable(message), { key: ["labels", clash] });
  }
  const isAttached = adapter.attachOption !== undefined && options[adapter.attachOption] !== undefined;
  const takesLabels = adapter.options?.labels !== undefined && !isAttached && Object.keys(labels).length > 0;
  for (const [name, value] of takesLabels ? Object.entries(labels) : []) {
    // Now, since a warm sandbox would hide it.
    const problem = adapter.labelProblem?.(name, value);
    if (problem)
      throw new ConfigError("config.invalid", `open: The label ${show(name)} ${problem}.`, { key: ["labels", name] });
  }
  return takesLabels ? { labels: { ...own, ...labels } } : {};
}

/** A session's own folders count as roots. */
function underPolicy(env: ExecutionEnv, policy: Policy | undefined, session: Session | undefined): ExecutionEnv {
  if (!policy) return env;
  const own = [session?.scratchpad, session?.cache].filter((folder) => folder !== undefined);
  return guardEnv(env, { ...policy, roots: policy.roots && [...policy.roots, ...own] });
}
