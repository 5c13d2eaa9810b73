import {
  type ConfigError,
  type EnvError,
  type ExecutionEnv,
  err,
  type Logger,
  ok,
  RemoteExecutionError,
  type Result,
  unwrap,
  wrapEnv,
} from "@execenv/core";
import { checkOptions, commonOptionRules, untilAborted } from "@execenv/core/adapter";
import type { Config } from "./config/read.ts";
import { findLane, loadFactory } from "./factory.ts";
import type { LaneFactory, Lanes, OpenOptions } from "./lanes.ts";
import { checkOpenOptions } from "./open-options.ts";

/** Opens the lanes of a configuration, and sees to it that no env outlives `close`. */
export function manageLanes(config: Config, logger: Logger | undefined): Lanes {
  const made = new WeakSet<ExecutionEnv>();
  const live = new Set<ExecutionEnv>();
  const closed = new AbortController();

  /** However an env is destroyed, it is forgotten: a service may open millions. */
  function adopt(inner: ExecutionEnv): ExecutionEnv {
    const destroy = (): Promise<void> => inner.destroy().finally(() => live.delete(env));
    const env = wrapEnv(inner, { destroy }, { unlisted: "forward" });
    made.add(env);
    live.add(env);
    return env;
  }

  function checkStillWanted(abortSignal: AbortSignal | undefined): void {
    if (closed.signal.aborted) throw new RemoteExecutionError("destroyed", "The lanes have been closed.");
    if (abortSignal?.aborted) throw new RemoteExecutionError("aborted", "The open was aborted.");
  }

  async function open(name: string | undefined, request: OpenOptions): Promise<ExecutionEnv> {
    const lane = findLane(config, name);
    checkOpenOptions(request, lane);
    const { abortSignal } = request;
    const overrides = Object.fromEntries(
      Object.entries(request.options ?? {}).filter(([, value]) => value !== undefined),
    );
    checkStillWanted(abortSignal);
    const loading = loadFactory(config, lane, logger);
    // An import cannot be cancelled, but nobody has to wait for it.
    await untilAborted(untilAborted(loading, abortSignal), closed.signal).catch(() => checkStillWanted(abortSignal));
    const create = await loading;
    checkStillWanted(abortSignal);
    const env = adopt(create(overrides));
    try {
      unwrap(await env.connect(abortSignal));
      checkStillWanted(abortSignal);
      return env;
    } catch (thrown) {
      await env.destroy();
      throw thrown;
    }
  }

  async function factory(name: string | undefined): Promise<LaneFactory> {
    const create = await loadFactory(config, findLane(config, name), logger);
    return (options = {}) => {
      checkOptions("factory", options, commonOptionRules);
      return create({ ...options });
    };
  }

  async function release(env: ExecutionEnv): Promise<void> {
    if (!made.has(env)) throw new RemoteExecutionError("invalid", "release takes an env that these lanes have opened.");
    await env.destroy();
  }

  async function close(): Promise<void> {
    closed.abort();
    await Promise.allSettled([...live].map((env) => env.destroy()));
  }

  return {
    names: [...config.lanes.keys()],
    defaultLane: config.defaultLane,
    open: (name, options = {}) => settle(open(name, options)),
    factory: (name) => settle<LaneFactory, ConfigError>(factory(name)),
    release: (env) => settle(release(env)),
    close,
    [Symbol.asyncDispose]: close,
  };
}

function settle<T, E = EnvError>(work: Promise<T>): Promise<Result<T, E>> {
  return work.then(
    (value) => ok(value),
    (error: E) => err(error),
  );
}
