import { EnvError, type ExecutionEnv, type Result, type RunningCommand, wrapEnv } from "@execenv/core";
import { isRecord } from "@execenv/core/adapter";
import { PATH_ARGUMENTS } from "@execenv/core/internal";
import { hideValues } from "../config/variables.ts";
import type { ReportEnd, Reporter } from "./reporter.ts";
import type { EventDetails } from "./types.ts";

type Call = EventDetails & { type: "call" };
type Method = (...args: unknown[]) => unknown;

const MAX_TEXT_LENGTH = 1000;
/** Methods that `withReporting` skips. They send no request, or are reported in another way. */
const UNREPORTED = new Set(["supports", "connect", "destroy", "withoutSymlinks", "execStream"]);
const COMMAND_CALLS = new Set(["exec", "execStream", "startBackground"]);

/** Wraps an env so that each call is reported. `secrets` are the variables whose values events must not show. */
export function withEvents(
  env: ExecutionEnv,
  reporter: Reporter,
  secrets: readonly (readonly [string, unknown])[],
): ExecutionEnv {
  const unfinishedStreams = new Set<ReportEnd<Call>>();
  const begin = (method: string, args: unknown[]): ReportEnd<Call> =>
    reporter.begin(describeCall(method, args, secrets));

  function withReporting<Target extends object>(target: Target): Target {
    const methods = Object.entries(target).filter(
      ([name, member]) => typeof member === "function" && !UNREPORTED.has(name),
    );
    const reported = methods.map(([name, method]: [string, Method]) => [
      name,
      (...args: unknown[]) => {
        const end = begin(name, args);
        const returned = method.apply(target, args);
        if (returned instanceof Promise) return returned.then((result: unknown) => reportResult(end, result));
        return reportResult(end, returned);
      },
    ]);
    return Object.fromEntries(reported) as Target;
  }

  const overrides: Partial<ExecutionEnv> = {
    ...withReporting(env),
    withoutSymlinks: () => withReporting(env.withoutSymlinks()),
    execStream(command, options) {
      const report = begin("execStream", [command, options]);
      const end: ReportEnd<Call> = (error, more) => {
        unfinishedStreams.delete(end);
        report(error, more);
      };
      unfinishedStreams.add(end);
      return reportWhenFinished(env.execStream(command, options), end);
    },
    async destroy() {
      await env.destroy();
      for (const end of unfinishedStreams) end(new EnvError("destroyed", "Nobody has waited for the command."));
    },
  };
  return wrapEnv(env, overrides, { unlisted: "forward" });
}

function describeCall(method: string, args: unknown[], secrets: readonly (readonly [string, unknown])[]): Call {
  const [first, second] = args;
  const isCommand = COMMAND_CALLS.has(method);
  const callVariables = isCommand && isRecord(second) && isRecord(second.env) ? Object.entries(second.env) : [];
  const redact = (text: string): string => hideValues(text, [...secrets, ...callVariables]).slice(0, MAX_TEXT_LENGTH);
  const call: Call = { type: "call", method };
  if (isCommand && typeof first === "string") call.command = redact(first);
  if (isCommand && Array.isArray(first))
    call.command = JSON.stringify(first.map((word) => (typeof word === "string" ? redact(word) : null))).slice(
      0,
      MAX_TEXT_LENGTH,
    );
  const [path, to] = PATH_ARGUMENTS.get(method)?.map((at) => args[at]) ?? [];
  if (typeof path === "string") call.path = redact(path);
  if (typeof to === "string") call.to = redact(to);
  return call;
}

function reportResult<T>(end: ReportEnd<Call>, returned: T): T {
  const result = Object(returned) as Result<unknown, unknown>;
  const exitCode = result.ok && isRecord(result.value) ? result.value.exitCode : undefined;
  end(result.ok === false ? result.error : undefined, typeof exitCode === "number" ? { exitCode } : {});
  return returned;
}

/** Reports the command when the caller sees it end. Calling `wait` here instead would discard its output. */
function reportWhenFinished(running: RunningCommand, end: ReportEnd<Call>): RunningCommand {
  const wait: RunningCommand["wait"] = async () => reportResult(end, await running.wait());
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
