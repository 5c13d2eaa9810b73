import { EnvError, type ExecutionEnv, type Result, type RunningCommand, wrapEnv } from "@execenv/core";
import { isRecord } from "@execenv/core/adapter";
import { PATH_ARGUMENTS } from "@execenv/core/internal";
import { hideValues } from "../config/variables.ts";
import type { End, Reporter } from "./reporter.ts";
import type { EventDetails } from "./types.ts";

type Call = EventDetails & { type: "call" };
type Method = (...args: unknown[]) => unknown;

const MAX_TEXT_LENGTH = 1000;
/** These ask nothing of the target, or are reported as a release. */
const UNREPORTED = new Set(["supports", "connect", "destroy", "withoutSymlinks", "execStream"]);
const COMMAND_CALLS = new Set(["exec", "execStream", "startBackground"]);

/** An env that reports each call. `secrets` are the names and values of the variables that the lane knows. */
export function observe(
  env: ExecutionEnv,
  reporter: Reporter,
  secrets: readonly (readonly [string, unknown])[],
): ExecutionEnv {
  const streams = new Set<End<Call>>();
  const begin = (method: string, args: unknown[]): End<Call> => reporter.begin(describe(method, args, secrets));

  function reporting<Target extends object>(target: Target): Target {
    const methods = Object.entries(target).filter(
      ([name, member]) => typeof member === "function" && !UNREPORTED.has(name),
    );
    const reported = methods.map(([name, method]: [string, Method]) => [
      name,
      (...args: unknown[]) => {
        const end = begin(name, args);
        const returned = method.apply(target, args);
        if (returned instanceof Promise) return returned.then((result: unknown) => settled(end, result));
        return settled(end, returned);
      },
    ]);
    return Object.fromEntries(reported) as Target;
  }

  const overrides: Partial<ExecutionEnv> = {
    ...reporting(env),
    withoutSymlinks: () => reporting(env.withoutSymlinks()),
    execStream(command, options) {
      const report = begin("execStream", [command, options]);
      const end: End<Call> = (error, more) => {
        streams.delete(end);
        report(error, more);
      };
      streams.add(end);
      return watched(env.execStream(command, options), end);
    },
    async destroy() {
      await env.destroy();
      for (const end of streams) end(new EnvError("destroyed", "Nobody has waited for the command."));
    },
  };
  return wrapEnv(env, overrides, { unlisted: "forward" });
}

function describe(method: string, args: unknown[], secrets: readonly (readonly [string, unknown])[]): Call {
  const [first, second] = args;
  const isCommand = COMMAND_CALLS.has(method);
  const own = isCommand && isRecord(second) && isRecord(second.env) ? Object.entries(second.env) : [];
  const shown = (text: string): string => hideValues(text, [...secrets, ...own]).slice(0, MAX_TEXT_LENGTH);
  const call: Call = { type: "call", method };
  if (isCommand && typeof first === "string") call.command = shown(first);
  if (isCommand && Array.isArray(first))
    call.command = JSON.stringify(first.map((word) => (typeof word === "string" ? shown(word) : null))).slice(
      0,
      MAX_TEXT_LENGTH,
    );
  const [path, to] = PATH_ARGUMENTS.get(method)?.map((at) => args[at]) ?? [];
  if (typeof path === "string") call.path = shown(path);
  if (typeof to === "string") call.to = shown(to);
  return call;
}

function settled<T>(end: End<Call>, answer: T): T {
  const result = Object(answer) as Result<unknown, unknown>;
  const exitCode = result.ok && isRecord(result.value) ? result.value.exitCode : undefined;
  end(result.ok === false ? result.error : undefined, typeof exitCode === "number" ? { exitCode } : {});
  return answer;
}

/** Its end is seen only by its reader, since a `wait` of our own would discard output. */
function watched(running: RunningCommand, end: End<Call>): RunningCommand {
  const wait: RunningCommand["wait"] = async () => settled(end, await running.wait());
  return {
    write: (data) => running.write(data),
    closeStdin: () => running.closeStdin(),
    resize: (size) => running.resize(size),
    kill: (options) => running.kill(options),
    wait,
    [Symbol.asyncIterator]() {
      const events = running[Symbol.asyncIterator]();
      return {
        async next() {
          const step = await events.next();
          if (step.value?.type === "exit") end(undefined, { exitCode: step.value.exitCode });
          if (step.value?.type === "error") end(step.value.error);
          return step;
        },
        async return() {
          await events.return?.();
          void wait();
          return { done: true, value: undefined };
        },
      };
    },
    async [Symbol.asyncDispose]() {
      await running[Symbol.asyncDispose]();
      void wait();
    },
  };
}
