import type { CommandListener, CommandRequest, StartedCommand } from "@execenv/core";
import { failure, settledWithin, terminate, untilAborted } from "@execenv/core/adapter";
import type { CommandEvent, CommandExit, Requests } from "../protocol/methods.ts";
import { CommandInput } from "./command-input.ts";
import { CommandOutput } from "./command-output.ts";
import type { HandlerContext, Handlers } from "./handler.ts";

const FINISH_TIMEOUT_MS = 1000;
/** How long a finished command can still be signalled. Much longer than a kill takes. */
const FORGET_AFTER_MS = 10_000;

export const commandHandlers: Handlers<"command"> = {
  "command.run": run,
  async "command.signal"({ id, signal, afterInput }, { servedEnv }) {
    const { command, input } = servedEnv.commands.get(id) ?? {};
    await input?.waitUntilWritten(afterInput);
    return (await command?.signal(signal)) ?? false;
  },
  "command.resize": async ({ id, size }, { servedEnv }) => servedEnv.commands.get(id)?.command.resize?.(size),
  "command.detach": async ({ id }, { servedEnv }) => servedEnv.commands.get(id)?.command.detach(),
};

async function run(request: Requests["command.run"], context: HandlerContext): Promise<CommandEvent & CommandExit> {
  const { call, servedEnv, notifyAccess, abortSignal } = context;
  const output = new CommandOutput(call);
  const command = await start(request, output, context);
  const input = new CommandInput(call, command, (path) => notifyAccess({ kind: "tar-entry", path, cwd: request.cwd }));
  servedEnv.commands.set(request.id, { command, input });
  output.started(command);
  try {
    return { event: "finished", ...(await untilAborted(command.finished, abortSignal)) };
  } catch (thrown) {
    if (abortSignal.aborted) await endCancelled(command, output.hasExited);
    throw thrown;
  } finally {
    output.close();
    // Keep the entry for a while: a kill sent before the client saw "finished" must still reach the command's children.
    setTimeout(() => servedEnv.commands.delete(request.id), FORGET_AFTER_MS).unref();
  }
}

async function start(
  request: Requests["command.run"],
  listener: CommandListener,
  context: HandlerContext,
): Promise<StartedCommand> {
  const { command, cwd, hasInput, mergeStderr, size } = request;
  const { abortSignal } = context;
  const { commands } = context.backend;
  const env = await context.notifyCommand(request, size ? "terminal" : "foreground");
  const stdin = hasInput ? "pipe" : undefined;
  const launch: CommandRequest = { command, cwd, env, stdin, mergeStderr, streaming: true, abortSignal };
  if (!size) return commands.start(launch, listener);
  if (!commands.startTerminal) throw failure("not_supported", "The device has no terminals.");
  return commands.startTerminal({ ...launch, size }, listener);
}

/** Ends a command whose call was cancelled or lost. If it has already exited, its children are left running. */
async function endCancelled(command: StartedCommand, hasExited: boolean): Promise<void> {
  if (!hasExited) await terminate((name) => command.signal(name)).catch(() => {});
  command.detach();
  if (!(await settledWithin(command.finished, FINISH_TIMEOUT_MS))) command.abandon();
}
