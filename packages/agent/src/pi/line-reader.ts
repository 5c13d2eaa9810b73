import { type ExecutionEnv, FileError, unwrap } from "@execenv/core";
import { show } from "@execenv/core/adapter";
import { CHUNK_BYTES } from "./chunks.ts";
import { closedError, type PiContext, type PiFileResult, toPiResult } from "./results.ts";

/** pi's `TextLineReader`. Only `\n` ends a line. */
export interface PiLineReader {
  readLine(context: PiContext): PiFileResult<{ text: string; terminated: boolean } | undefined>;
  close(): Promise<void>;
}

/** The limit of `readTextFile`. Here it applies to one line, and to the total of one `readTextLines` call. */
const MAX_CHARACTERS = 256 * 1024 * 1024;
/** Limits `readTextLines`. An array of ten times this length would crash the process. */
const MAX_LINES = 10_000_000;

/**
 * Reads by offset, not from a stream, so that an aborted call can be retried without losing data. `takeFetched` returns
 * the next line synchronously if it is already buffered.
 */
export async function openLines(
  env: ExecutionEnv,
  path: string,
  openSignal: AbortSignal | undefined,
): Promise<{ reader: PiLineReader; takeFetched(this: void): string | undefined }> {
  const file = unwrap(await env.openBound(path, openSignal));
  const decoder = new TextDecoder();
  /** The buffered complete lines, in reverse order, so that `pop` returns the next. */
  let ready: string[] = [];
  let partial = "";
  let start = 0;
  let state: "open" | "ended" | "closed" = "open";

  async function fetchMore(abortSignal: AbortSignal | undefined): Promise<void> {
    if (partial.length > MAX_CHARACTERS) throw tooLarge(path, "a line of over 256 MiB", "Use openBinaryReader");
    const from = start;
    const chunk = unwrap(await file.read({ start: from, length: CHUNK_BYTES, abortSignal }));
    // A concurrent call may already have consumed this chunk.
    if (start !== from || state !== "open") return;
    start += chunk.length;
    if (chunk.length < CHUNK_BYTES) state = "ended";
    const lines = decoder.decode(chunk, { stream: state === "open" }).split("\n");
    lines[0] = partial + lines[0];
    partial = lines.pop() ?? "";
    ready = lines.reverse();
  }

  const reader: PiLineReader = {
    readLine: (context) =>
      toPiResult(context, async (abortSignal) => {
        while (ready.length === 0 && state === "open") await fetchMore(abortSignal);
        if (state === "closed") throw closedError(path);
        const text = ready.pop();
        if (text !== undefined) return { text, terminated: true };
        const last = partial;
        partial = "";
        return last === "" ? undefined : { text: last, terminated: false };
      }),
    close() {
      state = "closed";
      return file.close();
    },
  };
  return { reader, takeFetched: () => ready.pop() };
}

export async function readLines(
  env: ExecutionEnv,
  path: string,
  maxLines: number,
  abortSignal: AbortSignal | undefined,
): Promise<string[]> {
  const { reader, takeFetched } = await openLines(env, path, abortSignal);
  const fetchLine = async (): Promise<string | undefined> => {
    const line = await reader.readLine({ abortSignal });
    if (!line.ok) throw line.error.cause;
    return line.value?.text;
  };
  const lines: string[] = [];
  let characters = 0;
  try {
    while (lines.length < maxLines) {
      const text = takeFetched() ?? (await fetchLine());
      if (text === undefined) break;
      characters += text.length;
      if (lines.push(text) > MAX_LINES || characters > MAX_CHARACTERS) {
        throw tooLarge(path, `over ${MAX_LINES} lines or 256 MiB`, "Give maxLines, or use openTextLineReader");
      }
    }
    return lines;
  } finally {
    await reader.close();
  }
}

function tooLarge(path: string, what: string, remedy: string): FileError {
  return new FileError("too_large", `${show(path)} has ${what}, which is too much to hold. ${remedy}.`, { path });
}
