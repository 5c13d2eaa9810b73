import { type ExecutionEnv, unwrap } from "@execenv/core";
import { pathRulesOf } from "@execenv/core/internal";
import { openBinaryReader, type PiBinaryReader } from "./binary-reader.ts";
import { openDirReader, type PiDirReader } from "./dir-reader.ts";
import { listPiEntries, type PiFileInfo, toPiInfo } from "./file-info.ts";
import { flushFile } from "./flush-file.ts";
import { openLines, type PiLineReader, readLines } from "./line-reader.ts";
import { listFiles, type PiListing, type PiListOptions } from "./list-files.ts";
import { joinPath } from "./paths.ts";
import { type PiContext, type PiFileResult, toPiResult } from "./results.ts";
import { truncateFile } from "./truncate-file.ts";

/** The methods of pi's `FileSystem`, except `watch`. */
export interface PiFileCalls {
  absolutePath(path: string, context: PiContext): PiFileResult<string>;
  joinPath(parts: string[], context: PiContext): PiFileResult<string>;
  canonicalPath(path: string, context: PiContext): PiFileResult<string>;
  exists(path: string, context: PiContext): PiFileResult<boolean>;
  fileInfo(path: string, context: PiContext): PiFileResult<PiFileInfo>;
  listDir(path: string, context: PiContext): PiFileResult<PiFileInfo[]>;
  listFiles(path: string, options: PiListOptions | undefined, context: PiContext): PiFileResult<PiListing>;
  openDirReader(path: string, context: PiContext): PiFileResult<PiDirReader>;
  readTextFile(path: string, context: PiContext): PiFileResult<string>;
  readBinaryFile(path: string, context: PiContext): PiFileResult<Uint8Array>;
  readTextLines(path: string, options: { maxLines?: number } | undefined, context: PiContext): PiFileResult<string[]>;
  openTextLineReader(path: string, context: PiContext): PiFileResult<PiLineReader>;
  openBinaryReader(
    path: string,
    options: { noFollow?: boolean } | undefined,
    context: PiContext,
  ): PiFileResult<PiBinaryReader>;
  writeFile(path: string, content: string | Uint8Array, context: PiContext): PiFileResult<void>;
  appendFile(path: string, content: string | Uint8Array, context: PiContext): PiFileResult<void>;
  truncateFile(path: string, size: number, context: PiContext): PiFileResult<void>;
  flushFile(path: string, context: PiContext): PiFileResult<void>;
  renameFile(from: string, to: string, context: PiContext): PiFileResult<void>;
  createDir(path: string, options: { recursive?: boolean } | undefined, context: PiContext): PiFileResult<void>;
  remove(
    path: string,
    options: { recursive?: boolean; force?: boolean } | undefined,
    context: PiContext,
  ): PiFileResult<void>;
  createTempDir(prefix: string | undefined, context: PiContext): PiFileResult<string>;
  createTempFile(options: { prefix?: string; suffix?: string } | undefined, context: PiContext): PiFileResult<string>;
}

export function createFileCalls(env: ExecutionEnv, resolve: (path: string) => Promise<string>): PiFileCalls {
  const withPath = <T>(
    path: string,
    context: PiContext,
    call: (absolute: string, abortSignal: AbortSignal | undefined) => Promise<T>,
  ): PiFileResult<T> => toPiResult(context, async (abortSignal) => call(await resolve(path), abortSignal));

  return {
    absolutePath: (path, context) => toPiResult(context, () => resolve(path)),
    joinPath: (parts, context) => toPiResult(context, () => joinPath(pathRulesOf(env), parts)),
    canonicalPath: (path, context) =>
      withPath(path, context, (file, signal) => env.canonicalPath(file, signal).then(unwrap)),
    exists: (path, context) => withPath(path, context, (file, signal) => env.exists(file, signal).then(unwrap)),
    fileInfo: (path, context) =>
      withPath(path, context, (file, signal) => env.fileInfo(file, signal).then(unwrap).then(toPiInfo)),
    listDir: (path, context) => withPath(path, context, (folder, signal) => listPiEntries(env, folder, signal)),
    listFiles: (path, options, context) =>
      withPath(path, context, (root, signal) => listFiles(env, root, options ?? {}, signal)),
    openDirReader: (path, context) => withPath(path, context, (folder, signal) => openDirReader(env, folder, signal)),
    readTextFile: (path, context) =>
      withPath(path, context, (file, signal) => env.readTextFile(file, signal).then(unwrap)),
    readBinaryFile: (path, context) =>
      withPath(path, context, (file, signal) => env.readBinaryFile(file, signal).then(unwrap)),
    readTextLines: (path, options, context) =>
      withPath(path, context, (file, signal) => readLines(env, file, options?.maxLines ?? Infinity, signal)),
    openTextLineReader: (path, context) =>
      withPath(path, context, async (file, signal) => (await openLines(env, file, signal)).reader),
    openBinaryReader: (path, options, context) =>
      withPath(path, context, (file, signal) => openBinaryReader(env, file, options?.noFollow === true, signal)),
    writeFile: (path, content, context) =>
      withPath(path, context, (file, signal) => env.writeFile(file, content, signal).then(unwrap)),
    appendFile: (path, content, context) =>
      withPath(path, context, (file, signal) => env.appendFile(file, content, signal).then(unwrap)),
    truncateFile: (path, size, context) =>
      withPath(path, context, (file, signal) => truncateFile(env, file, size, signal)),
    flushFile: (path, context) => withPath(path, context, (file, signal) => flushFile(env, file, signal)),
    renameFile: (from, to, context) =>
      withPath(from, context, async (file, signal) => unwrap(await env.renameFile(file, await resolve(to), signal))),
    createDir: (path, { recursive } = {}, context) =>
      withPath(path, context, (folder, abortSignal) => env.createDir(folder, { recursive, abortSignal }).then(unwrap)),
    remove: (path, { recursive, force } = {}, context) =>
      withPath(path, context, (file, abortSignal) => env.remove(file, { recursive, force, abortSignal }).then(unwrap)),
    createTempDir: (prefix, context) => toPiResult(context, (signal) => env.createTempDir(prefix, signal).then(unwrap)),
    createTempFile: ({ prefix, suffix } = {}, context) =>
      toPiResult(context, (abortSignal) => env.createTempFile({ prefix, suffix, abortSignal }).then(unwrap)),
  };
}
