import { type ExecutionEnv, FileError, unwrap } from "@execenv/core";
import { Slots, show } from "@execenv/core/adapter";
import { Finder, type Pattern } from "./find-text.ts";
import { countNewlines, dropCarriageReturns } from "./line-ends.ts";
import { replaceMatches } from "./replace-text.ts";
import { slicesOf } from "./slices.ts";

const MAX_NAMED_LINES = 5;
/** What `readBinaryFile` reads, so that an edited file can be edited again. */
const MAX_RESULT_MIB = 256;
/** A smaller result is written in one request. A stream takes a channel of its own on most lanes. */
const MAX_UNSTREAMED_BYTES = 4 * 1024 * 1024;

export interface Edit {
  oldText: string;
  newText: string;
  replaceAll?: boolean | undefined;
}

const queues = new WeakMap<ExecutionEnv, Slots>();

/** Changes of one env's files take turns, in the order of their calls. Any two paths may be one file. */
export function inTurn<T>(env: ExecutionEnv, change: () => Promise<T>, abortSignal?: AbortSignal): Promise<T> {
  const queue = queues.get(env) ?? new Slots(1);
  queues.set(env, queue);
  return queue.run(change, abortSignal);
}

/** Replaces text. `\n` matches `\r\n` too, unless `oldText` has a `\r` of its own. It throws a `FileError`. */
export function editFile(
  env: ExecutionEnv,
  path: string,
  { oldText, newText, replaceAll }: Edit,
  abortSignal?: AbortSignal,
): Promise<{ replacements: number }> {
  const refusal = (code: string, problem: string): FileError =>
    new FileError(code, `${show(path)} is unchanged: ${problem}.`, { path });
  async function edit(): Promise<{ replacements: number }> {
    if (oldText === "") throw refusal("invalid", "the text to replace is empty");
    const read = unwrap(await env.readBinaryFile(path, abortSignal));
    const file = Buffer.from(read.buffer, read.byteOffset, read.length);
    const isExact = oldText.includes("\r");
    const pattern = { bytes: Buffer.from(oldText), isExact };
    const replacement = isExact ? Buffer.from(newText) : dropCarriageReturns(Buffer.from(newText));

    // Matches that overlap make a single edit ambiguous.
    const finder = new Finder(file, pattern, { allowsOverlap: !replaceAll });
    const { count, firstEnds } = await countMatches(finder, file.length, abortSignal);
    if (count === 0) {
      throw refusal(
        "edit.no_match",
        "the text is not in it. Read it again, and give the text exactly, without line numbers",
      );
    }
    if (count > 1 && !replaceAll) {
      const lines = await linesOfMatches(file, pattern, firstEnds, abortSignal);
      const where = `${count} times, first on lines ${lines.join(", ")}`;
      throw refusal("edit.ambiguous", `the text is in it ${where}. Give more of what is around it, or replace all`);
    }
    // This leaves out the `\r` of line ends that the edit adds or removes.
    const size = file.length + count * (replacement.length - pattern.bytes.length);
    if (size > MAX_RESULT_MIB * 1024 * 1024) {
      const problem = `the edit would make it ${size} bytes long, and the limit is ${MAX_RESULT_MIB} MiB`;
      throw refusal("too_large", `${problem}. Use a command, such as sed`);
    }
    const content = replaceMatches(file, pattern, replacement, abortSignal);
    if (size > MAX_UNSTREAMED_BYTES) unwrap(await env.writeStream(path, content, { abortSignal }));
    else unwrap(await env.writeFile(path, await joined(content), abortSignal));
    return { replacements: count };
  }
  return inTurn(env, edit, abortSignal);
}

async function countMatches(
  finder: Finder,
  length: number,
  abortSignal: AbortSignal | undefined,
): Promise<{ count: number; firstEnds: number[] }> {
  const firstEnds: number[] = [];
  let count = 0;
  for await (const [from, to] of slicesOf(length, abortSignal)) {
    const ends = finder.scan(from, to);
    firstEnds.push(...ends.slice(0, MAX_NAMED_LINES - firstEnds.length));
    count += ends.length;
  }
  return { count, firstEnds };
}

/** The line on which each match starts, counted from 1. */
async function linesOfMatches(
  file: Buffer,
  pattern: Pattern,
  ends: readonly number[],
  abortSignal: AbortSignal | undefined,
): Promise<number[]> {
  const lines: number[] = [];
  let line = 1 - countNewlines(pattern.bytes);
  for (const [index, end] of ends.entries()) {
    const part = file.subarray(ends[index - 1] ?? 0, end);
    for await (const [from, to] of slicesOf(part.length, abortSignal)) line += countNewlines(part.subarray(from, to));
    lines.push(line);
  }
  return lines;
}

async function joined(chunks: AsyncIterable<Uint8Array>): Promise<Uint8Array> {
  const parts: Uint8Array[] = [];
  for await (const chunk of chunks) parts.push(chunk);
  return Buffer.concat(parts);
}
