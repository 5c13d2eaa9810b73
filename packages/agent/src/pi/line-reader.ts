import { type ExecutionEnv, unwrap } from "@execenv/core";
import { CHUNK_BYTES } from "./chunks.ts";
import { answer, closedError, type PiContext, type PiFileResult } from "./results.ts";

/** pi's `TextLineReader`. Only `\n` ends a line. */
export interface PiLineReader {
  readLine(context: PiContext): PiFileResult<{ text: string; terminated: boolean } | undefined>;
  close(): Promise<void>;
}

/** It reads by position and not from a stream, so that an aborted call can be made again and loses nothing. */
export async function openLineReader(env: ExecutionEnv, path: string, opening?: AbortSignal): Promise<PiLineReader> {
  const file = unwrap(await env.openBound(path, opening));
  const decoder = new TextDecoder();
  /** Whole lines, the next one last. */
  let ready: string[] = [];
  let partial = "";
  let start = 0;
  let state: "open" | "ended" | "closed" = "open";

  async function fetchMore(abortSignal: AbortSignal | undefined): Promise<void> {
    const from = start;
    const chunk = unwrap(await file.read({ start: from, length: CHUNK_BYTES, abortSignal }));
    // A call that overlaps this one may have taken the same chunk.
    if (start !== from || state !== "open") return;
    start += chunk.length;
    if (chunk.length < CHUNK_BYTES) state = "ended";
    const lines = decoder.decode(chunk, { stream: state === "open" }).split("\n");
    lines[0] = partial + lines[0];
    partial = lines.pop() ?? "";
    ready = lines.reverse();
  }

  return {
    readLine: (context) =>
      answer(context, async (abortSignal) => {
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
}

export async function readLines(
  env: ExecutionEnv,
  path: string,
  maxLines: number,
  abortSignal: AbortSignal | undefined,
): Promise<string[]> {
  const reader = await openLineReader(env, path, abortSignal);
  const lines: string[] = [];
  try {
    while (lines.length < maxLines) {
      const line = await reader.readLine({ abortSignal });
      if (!line.ok) throw line.error.cause;
      if (line.value === undefined) break;
      lines.push(line.value.text);
    }
    return lines;
  } finally {
    await reader.close();
  }
}
