import { type ConfigError, type ExecutionEnv, RemoteExecutionError } from "@execenv/core";
import { checkOptions, commonOptionRules, onAbort } from "@execenv/core/adapter";
import { guardEnv } from "@execenv/guard";
import { createUpkeep } from "./admin/calls.ts";
import { checkCall, checkOpenOptions } from "./call-options.ts";
import type { Config } from "./config/read.ts";
import type { Listeners } from "./events/reporter.ts";
import { findLane } from "./factory.ts";
import type { LaneEnv, LaneFactory, Lanes, OpenOptions } from "./lanes.ts";
import { open } from "./open/open.ts";
import type { OpenedEnv } from "./open/opened-env.ts";
import { LaneRuntime, type RuntimeOptions } from "./runtime/lane-runtime.ts";
import { settle } from "./settle.ts";

/** Opens the lanes of a configuration, and sees to it that no env outlives `close`. */
export function manageLanes(config: Config, options: RuntimeOptions & Partial<Pick<Listeners, "onEvent">>): Lanes {
  const runtimes = new Map([...config.lanes].map(([name, lane]) => [name, new LaneRuntime(config, lane, options)]));
  const runtimeOf = (name: unknown): LaneRuntime => runtimes.get(findLane(config, name).entry.name) as LaneRuntime;
  const made = new WeakMap<ExecutionEnv, OpenedEnv>();
  const live = new Set<OpenedEnv>();
  const openings = new Set<Promise<unknown>>();
  const closed = new AbortController();

  async function openLane(name: string | undefined, request: OpenOptions): Promise<LaneEnv> {
    const runtime = runtimeOf(name);
    checkOpenOptions(request, runtime.lane);
    const unwanted = new AbortController();
    const cancels = [closed.signal, request.abortSignal].map((signal) => onAbort(signal, () => unwanted.abort()));
    const explain = (thrown: unknown): unknown => {
      if (closed.signal.aborted) return new RemoteExecutionError("destroyed", "The lanes have been closed.");
      return unwanted.signal.aborted ? new RemoteExecutionError("aborted", "The open was aborted.") : thrown;
    };
    const { variables } = config;
    const opening = open({
      runtime,
      request,
      variables,
      onEvent: options.onEvent,
      abortSignal: unwanted.signal,
      explain,
    }).then(adopt);
    openings.add(opening);
    return opening.finally(() => {
      openings.delete(opening);
      for (const cancel of cancels) cancel();
    });
  }

  /** However an env ends, it is forgotten: a service may open millions. */
  function adopt(opened: OpenedEnv): LaneEnv {
    made.set(opened.env, opened);
    live.add(opened);
    void opened.over.then(() => live.delete(opened));
    return opened.env;
  }

  function findOpened(call: string, env: ExecutionEnv, callOptions: unknown): OpenedEnv {
    const opened = made.get(env);
    if (!opened) throw new RemoteExecutionError("invalid", `${call} takes an env that these lanes have opened.`);
    checkCall(call, callOptions, []);
    return opened;
  }

  async function factory(name: string | undefined): Promise<LaneFactory> {
    const { create, policy } = await runtimeOf(name).load();
    return (common = {}) => {
      checkOptions("factory", common, commonOptionRules);
      const env = create({ ...common });
      return policy ? guardEnv(env, policy) : env;
    };
  }

  async function close(): Promise<void> {
    closed.abort();
    const all = [...runtimes.values()];
    const disposeLive = (): Promise<void>[] => [...live].map((opened) => opened.dispose());
    await Promise.allSettled([...all.map((runtime) => runtime.closePool()), ...openings, ...disposeLive()]);
    // An open may have succeeded just then.
    await Promise.allSettled(disposeLive());
    await Promise.all(all.map((runtime) => runtime.closeStore()));
  }

  return {
    names: [...config.lanes.keys()],
    defaultLane: config.defaultLane,
    describe: () =>
      [...config.lanes].map(([name, { typeName, entry, snapshots, policy }]) => ({
        name,
        type: typeName,
        store: typeof snapshots?.store === "object" ? entry.at("snapshots", "store").text() : snapshots?.store,
        guarded: policy !== undefined,
      })),
    open: (name, request = {}) => settle(() => openLane(name, request)),
    factory: (name) => settle<LaneFactory, ConfigError>(() => factory(name)),
    release: (env, given = {}) => settle(() => findOpened("release", env, given).release(given.abortSignal)),
    save: (env, given = {}) => settle(() => findOpened("save", env, given).save(given.abortSignal)),
    pools: () => Object.fromEntries([...runtimes].map(([name, { status }]) => [name, status])),
    ...createUpkeep([...runtimes.values()], runtimeOf, config.defaultLane),
    close,
    [Symbol.asyncDispose]: close,
  };
}
