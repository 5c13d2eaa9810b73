import { type Abortable, type Command, type ExecutionEnv, unwrap } from "@execenv/core";
import { checkOptions, onAbort, type Rules, rules } from "@execenv/core/adapter";
import { envId } from "../env-id.ts";
import { exec, type PiExecOptions, type PiExecResult } from "./exec.ts";
import { createFileCalls, type PiFileCalls } from "./file-calls.ts";
import { resolvePath } from "./paths.ts";
import { answer, type PiContext, type PiFileResult } from "./results.ts";
import type { PiWatchTarget } from "./snapshot.ts";
import { type PiFileChange, type PiWatcher, watch } from "./watch.ts";

/** Options of {@link createPiEnv}. The signal ends the wait for the connection. */
export interface PiEnvOptions extends Abortable {
  /** Where pi works, anchored at the env's `cwd`, which is the default. */
  cwd?: string | undefined;
  /** The pause between two looks at watched files. 1,000 by default. */
  watchIntervalMs?: number | undefined;
}

/** Fits `ExecutionEnv` of `@earendil-works/pi-durable/env`, which says what each member means. */
export interface PiEnv extends PiFileCalls {
  /** The same for all that are made from one env, so that pi serialises their edits of a file. */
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
  /** Ends the commands that this object is running. The env lives on. */
  cleanup(): Promise<void>;
}

const optionRules: Rules<PiEnvOptions> = {
  cwd: rules.path,
  watchIntervalMs: rules.duration,
  abortSignal: rules.abortSignal,
};

/**
 * Makes an env the place where pi's tools work. It connects, since pi reads `cwd` at once, and rejects with the env's
 * error if that fails. After that it does no I/O, so make one for each use.
 */
export async function createPiEnv(env: ExecutionEnv, options: PiEnvOptions = {}): Promise<PiEnv> {
  checkOptions("createPiEnv", options, optionRules);
  const { cwd = ".", watchIntervalMs: intervalMs = 1000 } = options;
  unwrap(await env.connect(options.abortSignal));
  const running = new Map<AbortController, PiExecResult>();
  const resolve = (path: string): Promise<string> => resolvePath(env, piEnv.cwd, path);

  const piEnv: PiEnv = {
    ...createFileCalls(env, resolve),
    id: envId(env),
    cwd: await resolvePath(env, env.cwd, cwd),
    watch: (targets, onChange, context) =>
      answer(context, async (abortSignal) => {
        const absolute = targets.map(async (target) => ({ ...target, path: await resolve(target.path) }));
        return watch(env, await Promise.all(absolute), onChange, { intervalMs, abortSignal });
      }),
    exec(command, execOptions, context) {
      const ending = new AbortController();
      const stopListening = onAbort(context.abortSignal, () => ending.abort());
      const result = exec({ env, cwd: piEnv.cwd, abortSignal: ending.signal }, command, execOptions ?? {}, context);
      running.set(ending, result);
      return result.finally(() => {
        stopListening();
        running.delete(ending);
      });
    },
    async cleanup() {
      for (const ending of running.keys()) ending.abort();
      await Promise.all(running.values());
    },
  };
  return piEnv;
}
