import { type ExecutionEnv, FileError, unwrap } from "@execenv/core";
import { countNewlines, LF, skipLines } from "../files/line-ends.ts";
import { slicesOf } from "../files/slices.ts";
import { mediaTypeOf } from "./media-types.ts";

/** deepagents' `ReadResult`. Lines count from 1, and offsets from 0. */
export interface FilePage {
  content: string | Uint8Array;
  mimeType: string;
  totalLines?: number;
  startLine?: number;
  endLine?: number;
  nextOffset?: number;
}

/** deepagents' `FileData`. */
export interface FileData {
  content: string | Uint8Array;
  mimeType: string;
  created_at: string;
  modified_at: string;
}

const TEXT = "text/plain";
/** deepagents splits a page into an array of lines, and a hundred million of them would crash the process. */
const MAX_PAGE_LINES = 1_000_000;
/** deepagents detects an empty file by this exact text. */
const EMPTY_FILE = "System reminder: File exists but has empty contents";

/** Reads a range of lines from a text file, keeping their line endings, or reads a whole media file. */
export async function readPage(env: ExecutionEnv, path: string, offset: number, limit: number): Promise<FilePage> {
  const bytes = unwrap(await env.readBinaryFile(path));
  const mediaType = mediaTypeOf(path);
  if (mediaType !== undefined) return { content: bytes, mimeType: mediaType };
  if (bytes.length === 0) return { content: EMPTY_FILE, mimeType: TEXT };

  const first = toCount(offset);
  const end = first + Math.min(toCount(limit), MAX_PAGE_LINES);
  const { from, to, totalLines } = await locateLines(bytes, first, end);
  if (first >= totalLines) {
    const message = `The offset ${first} is past the end of ${path}, whose last line has ${totalLines - 1}.`;
    throw new FileError("invalid", message, { path });
  }
  if (end === first) return { content: "", mimeType: TEXT };
  const page = bytes.subarray(from, to);
  if (page.includes(0)) throw new FileError("invalid", `${path} is not text. Examine it with a command.`, { path });
  return {
    content: new TextDecoder("utf-8", { ignoreBOM: from > 0 }).decode(page),
    mimeType: TEXT,
    totalLines,
    startLine: first + 1,
    endLine: Math.min(end, totalLines),
    ...(end < totalLines ? { nextOffset: end } : {}),
  };
}

/** Finds the byte offsets of the lines `first` and `end`, counted from 0. Past the last line, that is the length. */
async function locateLines(
  bytes: Uint8Array,
  first: number,
  end: number,
): Promise<{ from: number; to: number; totalLines: number }> {
  let [from, to, newlines] = [0, 0, 0];
  for await (const [start, stop] of slicesOf(bytes.length)) {
    const slice = bytes.subarray(start, stop);
    const count = countNewlines(slice);
    const offsetOf = (line: number): number =>
      line > newlines + count ? stop : start + skipLines(slice, line - newlines);
    if (newlines < first) from = offsetOf(first);
    if (newlines < end) to = offsetOf(end);
    newlines += count;
  }
  return { from, to, totalLines: newlines + (bytes.at(-1) === LF ? 0 : 1) };
}

/** Reads a whole file. Targets do not report creation times, so both times are the modification time. */
export async function readWhole(env: ExecutionEnv, path: string): Promise<FileData> {
  await using file = unwrap(await env.openBound(path));
  const bytes = unwrap(await file.read());
  const mediaType = mediaTypeOf(path);
  const time = new Date(file.info.mtimeMs).toISOString();
  const content = mediaType === undefined ? new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes) : bytes;
  return { content, mimeType: mediaType ?? TEXT, created_at: time, modified_at: time };
}

function toCount(count: number): number {
  return count > 0 ? Math.floor(count) : 0;
}
