import { EnvError } from "@execenv/core";
import { type ByteRange, decodeName, fileFailure, type OpenFile, onAbort, settledWithin } from "@execenv/core/adapter";
import type { Dialect } from "../dialect.ts";
import type { Link } from "../link.ts";
import type { EngineShell } from "../protocol/engine-shell.ts";
import { call } from "../protocol/quote.ts";
import { ChunkQueue } from "./chunk-queue.ts";
import { parseDescription } from "./entries.ts";
import { outputOf } from "./failures.ts";
import { query, withShell } from "./file-requests.ts";
import type { Reach } from "./reach.ts";

/** Up to this size a read needs no look at the file's size, and so only one process. */
const SMALL_FILE_BYTES = 512 * 1024;
const OPEN_LIMIT_MS = 5000;
/** An older toybox counts in 32 bits. The end of a longer range is left to this side. */
const MAX_COUNTED_BYTES = 2 ** 31 - 1;
const WHOLE_FILE: ByteRange = { start: 0, length: undefined };

type Signal = AbortSignal | undefined;

export async function readFile(
  link: Link,
  reach: Reach,
  path: string,
  limit: number,
  abortSignal: Signal,
): Promise<Uint8Array> {
  const start = reach.call("read_file", path, ...rangeArguments({ start: 0, length: SMALL_FILE_BYTES + 1 }));
  const bytes = outputOf(
    await withShell(link, "queued", abortSignal, (shell) => query(link, shell, start, { abortSignal })),
  );
  if (bytes.length <= SMALL_FILE_BYTES) return bytes;
  // From its start again, since the file may have been replaced in between.
  const whole = `${reach.call("announce_size", path, limit)} && ${reach.call("read_file", path, ...rangeArguments(WHOLE_FILE))}`;
  return withShell(link, "queued", abortSignal, (shell) => readUpTo(link, shell, whole, limit, abortSignal));
}

export function streamFile(
  link: Link,
  reach: Reach,
  path: string,
  range: ByteRange,
  abortSignal: Signal,
): Promise<AsyncIterator<Uint8Array>> {
  return new Promise((resolve, reject) => {
    let chunks: ChunkQueue | undefined;
    withShell(link, "own", abortSignal, async (shell) => {
      const queue = new ChunkQueue((paused) => shell.setPaused(paused));
      chunks = queue;
      const cancel = onAbort(abortSignal, () => void queue.return());
      try {
        const code = reach.call("stream_file", path, ...rangeArguments(range));
        let wanted = range.length ?? Infinity;
        const onData = (bytes: Buffer): void => {
          if (wanted > 0) queue.push(bytes.subarray(0, wanted));
          wanted -= bytes.length;
          if (wanted >= 0) return;
          queue.end();
          throw new Error("The range is whole, and the rest of the file is not wanted.");
        };
        outputOf(
          await query(link, shell, code, { abortSignal: queue.unwanted, onData, onRecord: () => resolve(queue) }),
        );
        queue.end();
      } finally {
        cancel();
      }
    }).catch((thrown: unknown) => {
      chunks?.end(thrown);
      reject(thrown);
    });
  });
}

/** The file stays open in a shell, which serves nothing else until it is closed. */
export async function openFile(
  link: Link,
  dialect: Dialect,
  reach: Reach,
  path: string,
  abortSignal: Signal,
): Promise<OpenFile> {
  const shell = await link.files.acquire("own", abortSignal);
  const close = async (): Promise<void> => {
    await query(link, shell, "close_bound", {}).catch(() => {});
    link.files.release(shell);
  };
  try {
    const opening = query(link, shell, reach.call("open_bound", path), { abortSignal });
    // Opening blocks if the file is swapped for a FIFO just before. If no other shell answers either, it is the link.
    if (!(await settledWithin(opening, OPEN_LIMIT_MS)) && (await link.interrupt(shell)))
      throw fileFailure("path_changed");
    const output = outputOf(await opening);
    const end = output.indexOf(0);
    const info = parseDescription(dialect.gnuFind, decodeName(output.subarray(0, end)), output.subarray(end + 1));
    return { info, close, read: (range, limit) => readBound(link, shell, range, limit) };
  } catch (thrown) {
    void close();
    throw thrown;
  }
}

/** It is not cut short by an abort, since the file would be closed with its shell. */
function readBound(link: Link, shell: EngineShell, range: ByteRange, limit: number): Promise<Uint8Array> {
  const bounded = (range.length ?? Infinity) <= limit;
  const check = bounded ? "" : `refuse_above "$_bound" ${range.start + limit} 3<&3 && `;
  return readUpTo(link, shell, check + call("read_bound", ...rangeArguments(range)), limit, undefined);
}

async function readUpTo(
  link: Link,
  shell: EngineShell,
  code: string,
  maxBytes: number,
  abortSignal: Signal,
): Promise<Uint8Array> {
  try {
    return outputOf(await query(link, shell, code, { abortSignal, maxBytes }));
  } catch (thrown) {
    // The file has grown since its size was checked, or is one whose size says nothing.
    throw thrown instanceof EnvError && thrown.reason === "overflow" ? fileFailure("too_large") : thrown;
  }
}

function rangeArguments({ start, length }: ByteRange): number[] {
  return length === undefined || length > MAX_COUNTED_BYTES ? [start, start + 1] : [start, start + 1, length];
}
