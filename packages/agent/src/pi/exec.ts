import {
  type Command,
  type CommandOptions,
  type ExecutionEnv,
  ExecutionError,
  err,
  ok,
  type Result,
} from "@execenv/core";
import { messageOf } from "@execenv/core/adapter";
import { resolvePath } from "./paths.ts";
import { requireProgram, unsetInherited } from "./prepare-command.ts";
import { type PiContext, type PiExecError, toPiExecError } from "./results.ts";
import { type PiSpillOptions, Spill } from "./spill.ts";

/** pi's `ShellExecOptions`, without `window`: that option permits dropping output, and we deliver all of it. */
export interface PiExecOptions<Context> {
  cwd?: string;
  env?: Record<string, string>;
  inheritEnv?: boolean;
  /** The timeout in seconds. */
  timeout?: number;
  onOutput?: (text: string, context: Context, info: { stream: "stdout" | "stderr" }) => void;
  spill?: PiSpillOptions;
}

/** The result of a command. It never rejects. */
export type PiExecResult = Promise<Result<{ exitCode: number; spillPath?: string }, PiExecError>>;

/** The env and folder in which a command runs, and the signal that kills it. */
interface CommandScope {
  env: ExecutionEnv;
  cwd: string;
  abortSignal: AbortSignal;
}

export async function exec<Context extends PiContext>(
  scope: CommandScope,
  command: Command,
  options: PiExecOptions<Context>,
  context: Context,
): PiExecResult {
  const spill = options.spill && new Spill(scope.env, options.spill);
  const spilled = (): { spillPath?: string } => (spill?.path === undefined ? {} : { spillPath: spill.path });
  const decoders = { stdout: new TextDecoder(), stderr: new TextDecoder() };

  /** Decodes output and passes it to `onOutput`. Call it without `data` at the end, to flush the decoder. */
  function deliver(stream: "stdout" | "stderr", data?: Uint8Array): void {
    const text = decoders[stream].decode(data, { stream: data !== undefined });
    try {
      if (text !== "") options.onOutput?.(text, context, { stream });
    } catch (cause) {
      throw new ExecutionError("callback_error", messageOf(cause), { cause });
    }
  }

  try {
    // Leaving this loop early kills the command.
    for await (const event of scope.env.execStream(command, await prepare(scope, command, options))) {
      if (event.type === "stdout" || event.type === "stderr") {
        deliver(event.type, event.data);
        await spill?.add(event.data);
      } else if (event.type === "exit" || event.type === "error") {
        deliver("stdout");
        deliver("stderr");
        await spill?.flush();
        if (event.type === "error") throw event.error;
        return ok({ exitCode: event.exitCode, ...spilled() });
      }
    }
    throw new ExecutionError("unknown", "The command ended without a status.");
  } catch (thrown) {
    return err(Object.assign(toPiExecError(thrown), spilled()));
  }
}

async function prepare<Context>(
  { env, cwd, abortSignal }: CommandScope,
  command: Command,
  options: PiExecOptions<Context>,
): Promise<CommandOptions> {
  const prepared = {
    cwd: await resolvePath(env, cwd, options.cwd ?? "."),
    env: { ...(options.inheritEnv === false ? await unsetInherited(env, abortSignal) : {}), ...options.env },
    timeoutMs: options.timeout === undefined ? undefined : Math.ceil(options.timeout * 1000),
    abortSignal,
  };
  // The check that the program exists does not count against the command's timeout.
  const program = typeof command === "string" ? undefined : command[0];
  if (program !== undefined) await requireProgram(env, program, { ...prepared, timeoutMs: undefined });
  return prepared;
}
