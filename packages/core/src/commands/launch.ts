import { abortedError, onAbort } from "../abort.ts";
import type { CommandRequest } from "../contract/backend.ts";
import type { Command, CommandOptions, TerminalSize } from "../contract/shell.ts";
import type { Connection } from "../life-cycle/connection.ts";
import type { LifeCycle } from "../life-cycle/life-cycle.ts";
import { anchorPath } from "../paths/anchor.ts";
import { withTerminal } from "../terminal/backend.ts";
import type { Exit, Supervisor } from "./supervisor.ts";

/** What commands need of their env. */
export interface CommandContext {
  life: LifeCycle;
  execTimeoutMs: number | undefined;
}

/** Connects, applies the env's settings to a checked call, and runs it under `supervisor`. */
export async function launch(
  { life, execTimeoutMs }: CommandContext,
  supervisor: Supervisor,
  call: { command: Command; options: CommandOptions; pty?: TerminalSize | undefined } & Pick<
    CommandRequest,
    "stdin" | "streaming"
  >,
): Promise<Exit> {
  const { stdin, streaming, pty } = call;
  const settle = copyCall(call.command, call.options);
  const { abortSignal, idleTimeoutMs, mergeStderr = false, timeoutMs: callTimeoutMs } = call.options;
  const limit = Math.min(callTimeoutMs ?? Infinity, execTimeoutMs ?? Infinity);
  const cancels = [onAbort(abortSignal, () => supervisor.stop(abortedError(abortSignal)))];
  try {
    const connection = await life.connect(abortSignal);
    const request = { ...settle(connection), stdin, mergeStderr, streaming };
    cancels.push(life.endAtDestroy((error) => supervisor.stop(error)));
    const { commands } = connection.backend;
    const exit = supervisor.run(pty ? withTerminal(commands, pty) : commands, request, {
      timeoutMs: limit === Infinity ? undefined : limit,
      idleTimeoutMs,
    });
    life.awaitAtDestroy(exit);
    return await exit;
  } catch (thrown) {
    life.notice(thrown);
    throw thrown;
  } finally {
    for (const cancel of cancels) cancel();
  }
}

/** Copies a call, whose caller may reuse its objects while the env connects. The result applies the env's settings to it. */
export function copyCall(
  command: Command,
  { cwd, env }: Pick<CommandOptions, "cwd" | "env">,
): (connection: Connection) => Pick<CommandRequest, "command" | "cwd" | "env"> {
  const copy = typeof command === "string" ? command : [...command];
  const variables = { ...env };
  return (connection) => ({
    command: copy,
    cwd: cwd === undefined ? connection.cwd : anchorPath(cwd, connection),
    env: { ...connection.variables, ...variables },
  });
}
