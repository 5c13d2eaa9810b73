import type { CommandListener, CommandRequest, StartedCommand } from "@execenv/core";
import { failure, settledWithin, terminate, untilAborted } from "@execenv/core/adapter";
import type { CommandNews, Requests } from "../protocol/methods.ts";
import { CommandInput } from "./command-input.ts";
import { CommandOutput } from "./command-output.ts";
import type { Handlers, Scope } from "./handler.ts";

const LAST_WAIT_MS = 1000;
/** Well over the time that a kill takes. */
const FORGET_AFTER_MS = 10_000;

export const commandHandlers: Handlers<"command"> = {
  "command.run": run,
  async "command.signal"({ id, signal, afterInput }, { tenant }) {
    const { command, input } = tenant.commands.get(id) ?? {};
    await input?.reach(afterInput);
    return (await command?.signal(signal)) ?? false;
  },
  "command.resize": async ({ id, size }, { tenant }) => tenant.commands.get(id)?.command.resize?.(size),
  "command.detach": async ({ id }, { tenant }) => tenant.commands.get(id)?.command.detach(),
};

async function run(request: Requests["command.run"], scope: Scope): Promise<CommandNews> {
  const { call, tenant, abortSignal } = scope;
  const output = new CommandOutput(call);
  const command = await start(request, output, scope);
  const showEntry = (path: string): Promise<void> => scope.showAccess({ kind: "tar-entry", path, cwd: request.cwd });
  tenant.commands.set(request.id, { command, input: new CommandInput(call, command, showEntry) });
  output.follow(command);
  try {
    return { event: "finished", ...(await untilAborted(command.finished, abortSignal)) };
  } catch (thrown) {
    if (abortSignal.aborted) await giveUp(command, output.hasExited);
    throw thrown;
  } finally {
    output.close();
    // Its children can still be signalled, by a kill that has crossed the news of its end.
    setTimeout(() => tenant.commands.delete(request.id), FORGET_AFTER_MS).unref();
  }
}

async function start(
  request: Requests["command.run"],
  listener: CommandListener,
  scope: Scope,
): Promise<StartedCommand> {
  const { command, cwd, hasInput, mergeStderr, size } = request;
  const { commands } = scope.backend;
  const env = await scope.announce(request, size ? "terminal" : "foreground");
  const stdin = hasInput ? "pipe" : undefined;
  const launch: CommandRequest = {
    command,
    cwd,
    env,
    stdin,
    mergeStderr,
    streaming: true,
    abortSignal: scope.abortSignal,
  };
  if (!size) return commands.start(launch, listener);
  if (!commands.startTerminal) throw failure("not_supported", "The device has no terminals.");
  return commands.startTerminal({ ...launch, size }, listener);
}

/** What a command that has exited leaves behind lives on, as it would have with a caller. */
async function giveUp(command: StartedCommand, hasExited: boolean): Promise<void> {
  if (!hasExited) await terminate((name) => command.signal(name)).catch(() => {});
  command.detach();
  if (!(await settledWithin(command.finished, LAST_WAIT_MS))) command.abandon();
}
