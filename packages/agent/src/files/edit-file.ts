import { buffer } from "node:stream/consumers";
import { type ExecutionEnv, FileError, unwrap } from "@execenv/core";
import { show } from "@execenv/core/adapter";
import { KeyedSlots } from "@execenv/core/internal";
import { type Pattern, TextFinder } from "./find-text.ts";
import { countNewlines, dropCarriageReturns } from "./line-ends.ts";
import { replaceMatches } from "./replace-text.ts";
import { slicesOf } from "./slices.ts";

const MAX_REPORTED_LINES = 5;
/** The size limit of `readBinaryFile`. A larger result could not be edited again. */
const MAX_RESULT_MIB = 256;
/** A result up to this size is written in one request, because on most targets a stream opens an extra channel. */
const MAX_UNSTREAMED_BYTES = 4 * 1024 * 1024;

interface Edit {
  oldText: string;
  newText: string;
  replaceAll?: boolean | undefined;
}

const writeLocks = new KeyedSlots<ExecutionEnv>(1);

/** Runs an env's file changes one at a time, in call order. The lock is per env, as two paths may be the same file. */
export function withWriteLock<T>(env: ExecutionEnv, change: () => Promise<T>, abortSignal?: AbortSignal): Promise<T> {
  return writeLocks.run(env, change, abortSignal);
}

/** Replaces text in a file. `\n` also matches `\r\n`, unless `oldText` contains a `\r`. Throws a `FileError`. */
export function editFile(
  env: ExecutionEnv,
  path: string,
  { oldText, newText, replaceAll }: Edit,
  abortSignal?: AbortSignal,
): Promise<{ replacements: number }> {
  const editError = (code: string, problem: string): FileError =>
    new FileError(code, `${show(path)} is unchanged: ${problem}.`, { path });
  async function edit(): Promise<{ replacements: number }> {
    if (oldText === "") throw editError("invalid", "the text to replace is empty");
    const read = unwrap(await env.readBinaryFile(path, abortSignal));
    const file = Buffer.from(read.buffer, read.byteOffset, read.length);
    const isExact = oldText.includes("\r");
    const pattern = { bytes: Buffer.from(oldText), isExact };
    const replacement = isExact ? Buffer.from(newText) : dropCarriageReturns(Buffer.from(newText));

    // For a single replacement, count overlapping matches too, because they make it ambiguous.
    const finder = new TextFinder(file, pattern, { allowsOverlap: !replaceAll });
    const firstEnds: number[] = [];
    let count = 0;
    for await (const [from, to] of slicesOf(file.length, abortSignal)) {
      const ends = finder.scan(from, to);
      firstEnds.push(...ends.slice(0, MAX_REPORTED_LINES - firstEnds.length));
      count += ends.length;
    }
    if (count === 0) {
      const advice = "Read the file again, and give the text exactly, without line numbers";
      throw editError("edit.no_match", `the text to replace was not found. ${advice}`);
    }
    if (count > 1 && !replaceAll) {
      const lines = await linesOfMatches(file, pattern, firstEnds, abortSignal);
      const problem = `the text was found ${count} times, first on lines ${lines.join(", ")}`;
      throw editError("edit.ambiguous", `${problem}. Include more of the surrounding text, or replace all`);
    }
    // The new size, not counting the `\r` of each `\r\n` that the edit adds or removes.
    const size = file.length + count * (replacement.length - pattern.bytes.length);
    if (size > MAX_RESULT_MIB * 1024 * 1024) {
      const problem = `the edit would make it ${size} bytes long, and the limit is ${MAX_RESULT_MIB} MiB`;
      throw editError("too_large", `${problem}. Use a command, such as sed`);
    }
    const content = replaceMatches(file, pattern, replacement, abortSignal);
    if (size > MAX_UNSTREAMED_BYTES) unwrap(await env.writeStream(path, content, { abortSignal }));
    else unwrap(await env.writeFile(path, await buffer(content), abortSignal));
    return { replacements: count };
  }
  return withWriteLock(env, edit, abortSignal);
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
