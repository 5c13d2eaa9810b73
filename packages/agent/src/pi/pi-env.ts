import { type Command, type ExecutionEnv, unwrap } from "@execenv/core";
import { checkOptions, type OptionsOf, onAbort, rules } from "@execenv/core/adapter";
import { envId } from "../env-id.ts";
import { exec, type PiExecOptions, type PiExecResult } from "./exec.ts";
import { createFileCalls, type PiFileCalls } from "./file-calls.ts";
import { resolvePath } from "./paths.ts";
import { type PiContext, type PiFileResult, toPiResult } from "./results.ts";
import { type PiFileChange, type PiWatcher, watch } from "./watch.ts";
import type { PiWatchTarget } from "./watch-state.ts";

const piEnvRules = {
  /** pi's working folder. A relative path starts at the env's `cwd`, which is the default. */
  cwd: rules.path,
  /** How often watched files are polled. 1,000 by default. */
  watchIntervalMs: rules.duration,
  /** Cancels only the wait for the connection. */
  abortSignal: rules.abortSignal,
};

/** Options of {@link createPiEnv}. */
export interface PiEnvOptions extends OptionsOf<typeof piEnvRules> {}

/** Implements `ExecutionEnv` of `@earendil-works/pi-durable/env`, which documents each member. */
export interface PiEnv extends PiFileCalls {
  /** The same for every `PiEnv` of one env, so that pi serializes their edits of a file. */
  readonly id: string;
  cwd: string;
  watch(
    targets: readonly PiWatchTarget[],
    onChange: (change: PiFileChange) => void,
    context: PiContext,
  ): PiFileResult<PiWatcher>;
  exec<Context extends PiContext>(
    command: Command,
    options: PiExecOptions<Context> | undefined,
    context: Context,
  ): PiExecResult;
  /** Kills the commands that this object is running. It does not destroy the env. */
  cleanup(): Promise<void>;
}

/**
 * Adapts an env for pi's tools. It connects first, because pi reads `cwd` synchronously, and rejects with the env's
 * error if that fails. On a connected env it does no I/O, so it is cheap to call for each use.
 */
export async function createPiEnv(env: ExecutionEnv, options: PiEnvOptions = {}): Promise<PiEnv> {
  checkOptions("createPiEnv", options, piEnvRules);
  const { cwd = ".", watchIntervalMs: intervalMs = 1000 } = options;
  unwrap(await env.connect(options.abortSignal));
  const running = new Map<AbortController, PiExecResult>();
  const resolve = (path: string): Promise<string> => resolvePath(env, piEnv.cwd, path);

  const piEnv: PiEnv = {
    ...createFileCalls(env, resolve),
    id: envId(env),
    cwd: await resolvePath(env, env.cwd, cwd),
    watch: (targets, onChange, context) =>
      toPiResult(context, async (abortSignal) => {
        const absolute = targets.map(async (target) => ({ ...target, path: await resolve(target.path) }));
        return watch(env, await Promise.all(absolute), onChange, { intervalMs, abortSignal });
      }),
    exec(command, execOptions, context) {
      const controller = new AbortController();
      const stopListening = onAbort(context.abortSignal, () => controller.abort());
      const result = exec({ env, cwd: piEnv.cwd, abortSignal: controller.signal }, command, execOptions ?? {}, context);
      running.set(controller, result);
      return result.finally(() => {
        stopListening();
        running.delete(controller);
      });
    },
    async cleanup() {
      for (const controller of running.keys()) controller.abort();
      await Promise.all(running.values());
    },
  };
  return piEnv;
}
