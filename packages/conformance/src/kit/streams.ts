import assert from "node:assert/strict";
import type {
  Command,
  CommandEvent,
  ExecStreamOptions,
  ExecutionError,
  FileResult,
  RunningCommand,
  WriteStreamOptions,
} from "@execenv/core";
import { show } from "@execenv/core/adapter";
import type { CaseContext } from "./context.ts";
import { awaitedLater } from "./expect.ts";
import type { Fixture } from "./fixture.ts";

type End = Extract<CommandEvent, { type: "exit" | "error" }>;

/** Reads a running command's events, and asserts that the last one, and no other, is an `exit` or an `error`. */
export class Reader {
  readonly #events: AsyncIterator<CommandEvent>;
  readonly #chunks: Record<"stdout" | "stderr", Uint8Array[]> = { stdout: [], stderr: [] };
  #end: End | undefined;

  constructor(command: RunningCommand) {
    this.#events = command[Symbol.asyncIterator]();
  }

  get stdout(): Buffer {
    return Buffer.concat(this.#chunks.stdout);
  }

  get stderr(): Buffer {
    return Buffer.concat(this.#chunks.stderr);
  }

  /** Reads until stdout contains this text, or this many bytes. */
  async until(wanted: string | number): Promise<void> {
    while (typeof wanted === "string" ? !this.stdout.includes(wanted) : this.stdout.length < wanted) {
      if (this.#end) assert.fail(`The command ended before it printed ${show(wanted)}: ${this.#describe(this.#end)}`);
      await this.#step();
    }
  }

  /** Reads all events, and asserts that the command exited with this code. */
  async exits(exitCode: number): Promise<this> {
    const end = await this.end();
    const matches = end.type === "exit" && end.exitCode === exitCode;
    assert.ok(matches, `Expected exit ${exitCode}, but got ${this.#describe(end)}`);
    return this;
  }

  /** Reads all events, and asserts that the command failed with this error code. */
  async fails(code: string): Promise<ExecutionError> {
    const end = await this.end();
    if (end.type === "error" && end.error.code === code) return end.error;
    assert.fail(`Expected ${code}, but got ${this.#describe(end)}`);
  }

  async end(): Promise<End> {
    while (!this.#end) await this.#step();
    assert.ok((await this.#events.next()).done, "An event came after the command's end.");
    return this.#end;
  }

  async #step(): Promise<void> {
    const { done, value: event } = await this.#events.next();
    assert.ok(!done, "The stream ended with neither an exit nor an error.");
    if (event.type === "exit" || event.type === "error") this.#end = event;
    else if (event.type === "stdout" || event.type === "stderr") this.#chunks[event.type as "stdout"].push(event.data);
  }

  #describe(end: End): string {
    if (end.type === "error") return `${end.error.code}: ${end.error.message}`;
    return `exit ${end.exitCode}, with ${show(this.stderr.toString())} in stderr.`;
  }
}

/** Asserts that a command exits with 0, and returns its stdout as bytes. */
export async function bytesOf(ctx: Fixture, command: Command, options?: ExecStreamOptions): Promise<Buffer> {
  return (await new Reader(ctx.stream(command, options)).exits(0)).stdout;
}

export async function drain(source: AsyncIterable<Uint8Array>): Promise<Buffer> {
  const chunks: Uint8Array[] = [];
  for await (const chunk of source) chunks.push(chunk);
  return Buffer.concat(chunks);
}

export async function* chunksOf(...parts: (string | Uint8Array)[]): AsyncGenerator<Uint8Array> {
  for (const part of parts) yield typeof part === "string" ? Buffer.from(part) : part;
}

/** A one-time event: `opened` resolves when `open` is called. */
export function createLatch(): { opened: Promise<void>; open: () => void } {
  let open = (): void => {};
  const opened = new Promise<void>((resolve) => (open = resolve));
  return { opened, open };
}

/**
 * Starts a `writeStream` and returns once the env has consumed the first chunk. The second chunk is held back until
 * `resume` is called or the case has ended.
 */
export async function startPausedWrite(
  { env, ended }: Pick<CaseContext, "env" | "ended">,
  path: string,
  [first, second]: readonly [string | Uint8Array, string | Uint8Array],
  options?: WriteStreamOptions,
): Promise<{ writing: FileResult<void>; resume: () => void }> {
  const paused = createLatch();
  const resumed = createLatch();
  ended.addEventListener("abort", resumed.open);
  async function* source(): AsyncGenerator<Uint8Array> {
    yield* chunksOf(first);
    paused.open();
    await resumed.opened;
    yield* chunksOf(second);
  }
  const writing = awaitedLater(env.writeStream(path, source(), options));
  await whilePending(writing, paused.opened);
  return { writing, resume: resumed.open };
}

/** Waits for `event`, and fails at once if `call`, which should still be pending, settles first. */
export async function whilePending(call: Promise<unknown>, event: Promise<unknown>): Promise<void> {
  const early = await Promise.race([event.then(() => undefined), call.then((result) => ({ result }))]);
  if (early) assert.fail(`The call ended too early, with ${JSON.stringify(early.result)?.slice(0, 500)}`);
}
