import { FileError, type FileErrorCode, type RunningCommand } from "@execenv/core";
import { encodeName, printable, show } from "@execenv/core/adapter";
import type { Place } from "./place.ts";

type Input = AsyncIterable<Uint8Array> | Iterable<Uint8Array>;

const MAX_COMPLAINT_LENGTH = 16 * 1024;
const MAX_SHOWN_LENGTH = 500;

const CODES: readonly [FileErrorCode, RegExp][] = [
  // GNU tar reports a write that a full disk cut short by its counts alone.
  ["no_space", /: (No space left on device|(Disk )?quota exceeded|Wrote only \d+ of \d+ bytes|short write)$/im],
  ["read_only", /: Read-only file system$/m],
  ["permission_denied", /: (Permission denied|Operation not permitted)$/m],
  ["name_too_long", /: File ?name too long$/m],
];

/** A program that runs in a place's root, and is fed while its output is read. */
export class Tool {
  /** Known when the output has ended. */
  exitCode: number | undefined;
  /** The start of stderr. By itself it is no failure: tar also warns there. */
  complaints: string = "";
  readonly #root: string;
  readonly #command: RunningCommand;
  #inputFailure: { thrown: unknown } | undefined;

  constructor({ env, root }: Place, argv: readonly string[], input: Input, abortSignal: AbortSignal) {
    this.#root = root;
    // The user's TAR_OPTIONS could make tar follow links, or change names.
    const variables = { LC_ALL: "C", TAR_OPTIONS: null };
    this.#command = env.execStream(argv, { cwd: root, env: variables, stdin: "pipe", abortSignal });
    void this.#feed(input);
  }

  /** Throws if the input threw or the env failed. Leaving early kills the program. */
  async *output(): AsyncGenerator<Uint8Array> {
    for await (const event of this.#command) {
      if (event.type === "stdout") yield event.data;
      else if (event.type === "exit") this.exitCode = event.exitCode;
      else if (event.type === "error") throw event.error;
      else if (event.type === "stderr" && this.complaints.length < MAX_COMPLAINT_LENGTH) {
        this.complaints += Buffer.from(event.data).toString();
      }
    }
    if (this.#inputFailure) throw this.#inputFailure.thrown;
  }

  /** Waits for the end, and throws unless it is a success. `action` is a verb, such as "write to". */
  async succeed(action: string): Promise<void> {
    for await (const _ of this.output());
    if (this.exitCode !== 0) throw this.failure(action);
  }

  failure(action: string, code: FileErrorCode = codeOf(this.complaints)): FileError {
    const said = printable(this.complaints.trim().slice(0, MAX_SHOWN_LENGTH)) || `exit status ${this.exitCode}`;
    return new FileError(code, `Cannot ${action} ${show(this.#root)}: ${said}.`, { path: this.#root });
  }

  /** Input that fails is closed, not cut off, so that the program still handles what it has been given. */
  async #feed(input: Input): Promise<void> {
    try {
      for await (const chunk of input) if (!(await this.#command.write(chunk)).ok) break;
    } catch (thrown) {
      this.#inputFailure = { thrown };
    }
    await this.#command.closeStdin();
  }
}

/** Runs `argv` with `items` as further arguments, as many times as their length needs. */
export function runOver(place: Place, argv: readonly string[], items: readonly string[], signal: AbortSignal): Tool {
  return new Tool(place, ["xargs", "-0", ...argv], inChunks(items), signal);
}

/** An entry's path as an argument that no tool takes for an option. */
export function asArgument({ path }: { path: string }): string {
  return `./${path}`;
}

function* inChunks(items: readonly string[]): Generator<Uint8Array> {
  const perChunk = 2000;
  for (let start = 0; start < items.length; start += perChunk) {
    yield encodeName(`${items.slice(start, start + perChunk).join("\0")}\0`);
  }
}

function codeOf(complaints: string): FileErrorCode {
  return CODES.find(([, words]) => words.test(complaints))?.[0] ?? "unknown";
}
