import { EnvError } from "@execenv/core";
import { type ByteRange, decodeName, fileFailure, type OpenFile, onAbort, settledWithin } from "@execenv/core/adapter";
import type { Reply } from "../protocol/request.ts";
import { call } from "../protocol/shell-call.ts";
import { ChunkQueue } from "./chunk-queue.ts";
import { parseSingleEntry } from "./entries.ts";
import { outputOf } from "./failures.ts";
import { type FileContext, query, sendQuery, withFileShell } from "./file-requests.ts";

/** A file up to this size is read without checking its size first, which saves a process on the target. */
const SMALL_FILE_BYTES = 512 * 1024;
const OPEN_TIMEOUT_MS = 5000;
/** An older toybox parses lengths into 32 bits. For a longer range, the target reads on and the client stops it. */
const MAX_LENGTH_ARGUMENT = 2 ** 31 - 1;
const WHOLE_FILE: ByteRange = { start: 0, length: undefined };

type Signal = AbortSignal | undefined;

export async function readFile(
  { connection, pathCall }: FileContext,
  path: string,
  limit: number,
  abortSignal: Signal,
): Promise<Uint8Array> {
  const start = pathCall("read_file", path, ...rangeArguments({ start: 0, length: SMALL_FILE_BYTES + 1 }));
  const bytes = outputOf(await query(connection, start, { abortSignal }));
  if (bytes.length <= SMALL_FILE_BYTES) return bytes;
  // Read from the start again, since the file may have been replaced after the first request.
  const whole = `${pathCall("send_size", path, limit)} && ${pathCall("read_file", path, ...rangeArguments(WHOLE_FILE))}`;
  return contentOf(query(connection, whole, { abortSignal, maxBytes: limit }));
}

export function streamFile(
  { connection, pathCall }: FileContext,
  path: string,
  range: ByteRange,
  abortSignal: Signal,
): Promise<AsyncIterator<Uint8Array>> {
  return new Promise((resolve, reject) => {
    let chunks: ChunkQueue | undefined;
    withFileShell(connection, "unlimited", abortSignal, async (shell) => {
      const queue = new ChunkQueue((paused) => shell.setPaused(paused));
      chunks = queue;
      const cancel = onAbort(abortSignal, () => void queue.return());
      try {
        const code = pathCall("stream_file", path, ...rangeArguments(range));
        let remaining = range.length ?? Infinity;
        const onData = (bytes: Buffer): void => {
          if (remaining > 0) queue.push(bytes.subarray(0, remaining));
          remaining -= bytes.length;
          if (remaining >= 0) return;
          queue.end();
          throw new Error("The range is complete, so the rest of the file is not needed.");
        };
        const options = { abortSignal: queue.cancelled, onData, onRecord: () => resolve(queue) };
        outputOf(await sendQuery(connection, shell, code, options));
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

/** Keeps the file open in a file shell, which serves nothing else until the file is closed. */
export async function openFile(context: FileContext, path: string, abortSignal: Signal): Promise<OpenFile> {
  const { connection, dialect, pathCall } = context;
  const shell = await connection.fileShells.acquire("unlimited", abortSignal);
  const close = async (): Promise<void> => {
    await sendQuery(connection, shell, "close_bound", {}).catch(() => {});
    connection.fileShells.release(shell);
  };
  // A read takes no abort signal: cancelling it would kill the shell, and so close the file.
  const read = (range: ByteRange, limit: number): Promise<Uint8Array> => {
    const check = (range.length ?? Infinity) <= limit ? "" : `check_size "$_fd_path" ${range.start + limit} 3<&3 && `;
    const code = check + call("read_bound", ...rangeArguments(range));
    return contentOf(sendQuery(connection, shell, code, { maxBytes: limit }));
  };
  try {
    const opening = sendQuery(connection, shell, pathCall("open_bound", path), { abortSignal });
    // The open blocks if a FIFO has just replaced the file. If the kill fails too, the connection is at fault instead.
    if (!(await settledWithin(opening, OPEN_TIMEOUT_MS)) && (await connection.killFileShell(shell)))
      throw fileFailure("path_changed");
    const output = outputOf(await opening);
    const end = output.indexOf(0);
    const info = parseSingleEntry(dialect.gnuFind, decodeName(output.subarray(0, end)), output.subarray(end + 1));
    return { info, close, read };
  } catch (thrown) {
    void close();
    throw thrown;
  }
}

async function contentOf(reply: Promise<Reply>): Promise<Uint8Array> {
  try {
    return outputOf(await reply);
  } catch (thrown) {
    // The file has grown since its size was checked, or its reported size is wrong, as in /proc.
    throw thrown instanceof EnvError && thrown.reason === "overflow" ? fileFailure("too_large") : thrown;
  }
}

/** The arguments of the shell's `copy_range`. */
function rangeArguments({ start, length }: ByteRange): number[] {
  return length === undefined || length > MAX_LENGTH_ARGUMENT ? [start, start + 1] : [start, start + 1, length];
}
