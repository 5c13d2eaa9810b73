import { StringDecoder } from "node:string_decoder";
import type { Output } from "../contract/output.ts";
import type { ExecResult } from "../contract/results.ts";
import type { Command, ExecOptions, ExecOutput } from "../contract/shell.ts";
import { toExecutionError } from "../convert-errors.ts";
import { EnvError, messageOf } from "../errors.ts";
import { err, ok } from "../result.ts";
import { checkCommand, execOptionRules } from "./arguments.ts";
import { type CommandContext, launch } from "./launch.ts";
import { OutputBuffer } from "./output-buffer.ts";
import { Supervisor } from "./supervisor.ts";

const DEFAULT_OUTPUT_BYTES = 8 * 1024 * 1024;
/** Well below the longest string that V8 can make. */
const MAX_OUTPUT_BYTES = 256 * 1024 * 1024;

/** `Shell.exec`. */
export async function exec(
  context: CommandContext,
  command: Command,
  options: ExecOptions = {},
): ExecResult<ExecOutput> {
  let collector: OutputCollector | undefined;
  try {
    checkCommand(command, options, execOptionRules);
    const supervisor = new Supervisor((stream, data) => collector?.add(stream, data));
    collector = new OutputCollector(options, (error) => supervisor.stop(error));
    const stdin = typeof options.stdin === "string" ? Buffer.from(options.stdin) : options.stdin;
    const exit = await launch(context, supervisor, { command, options, stdin, streaming: false });
    collector.flush();
    return ok({ ...collector.output(), exitCode: exit.exitCode, outputOpen: exit.outputOpen });
  } catch (thrown) {
    return err(toExecutionError(thrown, collector?.output()));
  }
}

type Stream = "stdout" | "stderr";

/** Buffers a command's output, and passes it to the caller's `onStdout` and `onStderr`. */
class OutputCollector {
  readonly #buffers: Record<Stream, OutputBuffer>;
  readonly #listeners: Map<Stream, { callback: (text: string) => unknown; decoder: StringDecoder }> = new Map();
  readonly #stop: (error: EnvError) => void;
  #failure: EnvError | undefined;

  constructor(
    { maxOutputBytes = DEFAULT_OUTPUT_BYTES, onStdout, onStderr }: ExecOptions,
    stop: (error: EnvError) => void,
  ) {
    const limit = Math.min(maxOutputBytes, MAX_OUTPUT_BYTES);
    this.#buffers = { stdout: new OutputBuffer(limit), stderr: new OutputBuffer(limit) };
    if (onStdout) this.#listeners.set("stdout", { callback: onStdout, decoder: new StringDecoder() });
    if (onStderr) this.#listeners.set("stderr", { callback: onStderr, decoder: new StringDecoder() });
    this.#stop = stop;
  }

  add(stream: Stream, data: Uint8Array): void {
    this.#buffers[stream].add(data);
    this.#invokeCallback(stream, this.#listeners.get(stream)?.decoder.write(data));
  }

  /** Passes an incomplete last character to the callbacks, and throws if a callback has thrown. */
  flush(): void {
    for (const [stream, { decoder }] of this.#listeners) this.#invokeCallback(stream, decoder.end());
    if (this.#failure) throw this.#failure;
  }

  output(): Output {
    const stdout = this.#buffers.stdout.finish();
    const stderr = this.#buffers.stderr.finish();
    return {
      stdout: stdout.text,
      stderr: stderr.text,
      dropped: { ...(stdout.gap && { stdout: stdout.gap }), ...(stderr.gap && { stderr: stderr.gap }) },
    };
  }

  #invokeCallback(stream: Stream, text: string | undefined): void {
    if (!text || this.#failure) return;
    try {
      const returned = this.#listeners.get(stream)?.callback(text);
      if (returned instanceof Promise) returned.catch((thrown: unknown) => this.#fail(stream, thrown));
    } catch (thrown) {
      this.#fail(stream, thrown);
    }
  }

  #fail(stream: Stream, cause: unknown): void {
    const message = `The callback for ${stream} threw, so the command was ended: ${messageOf(cause)}`;
    this.#failure ??= new EnvError("callback_error", message, { cause, mayHaveRun: true });
    this.#stop(this.#failure);
  }
}
