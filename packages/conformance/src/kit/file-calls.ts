import type { FileInfo, FileResult, FileSystem } from "@execenv/core";
import { chunksOf } from "./streams.ts";

type Calls = Record<string, () => FileResult<unknown>>;

/** The calls that read a file's content. */
export function readCalls(files: FileSystem, path: string, abortSignal?: AbortSignal): Calls {
  return {
    readTextFile: () => files.readTextFile(path, abortSignal),
    readBinaryFile: () => files.readBinaryFile(path, abortSignal),
    readStream: () => files.readStream(path, { abortSignal }),
    openBound: () => files.openBound(path, abortSignal),
  };
}

/** The calls that write a file's content. Each writes the text "new". */
export function writeCalls(files: FileSystem, path: string, abortSignal?: AbortSignal): Calls {
  return {
    writeFile: () => files.writeFile(path, "new", abortSignal),
    writeStream: () => files.writeStream(path, chunksOf("new"), { abortSignal }),
    appendFile: () => files.appendFile(path, "new", abortSignal),
  };
}

/** The calls that fail if the path does not exist, and do not create its parent folders. */
export function lookupCalls(files: FileSystem, path: string, abortSignal?: AbortSignal): Calls {
  return {
    ...readCalls(files, path, abortSignal),
    fileInfo: () => files.fileInfo(path, abortSignal),
    listDir: () => files.listDir(path, abortSignal),
    walk: () => files.walk(path, { abortSignal }),
    readLink: () => files.readLink(path, abortSignal),
    canonicalPath: () => files.canonicalPath(path, abortSignal),
    setMode: () => files.setMode(path, 0o600, abortSignal),
    renameFile: () => files.renameFile(path, `${path}2`, abortSignal),
    remove: () => files.remove(path, { abortSignal }),
  };
}

/** Every file call that takes a path and reaches the target. */
export function pathCalls(files: FileSystem, path: string, abortSignal?: AbortSignal): Calls {
  return {
    ...lookupCalls(files, path, abortSignal),
    ...writeCalls(files, path, abortSignal),
    exists: () => files.exists(path, abortSignal),
    canonicalChain: () => files.canonicalChain(path, abortSignal),
    createSymlink: () => files.createSymlink("target", path, abortSignal),
    createDir: () => files.createDir(path, { abortSignal }),
  };
}

/** Every file call that reaches the target, including those that take no path. */
export function fileCalls(files: FileSystem, path: string, abortSignal?: AbortSignal): Calls {
  return {
    ...pathCalls(files, path, abortSignal),
    createTempDir: () => files.createTempDir(undefined, abortSignal),
    createTempFile: () => files.createTempFile({ abortSignal }),
  };
}

export function namesOf(entries: readonly FileInfo[]): string[] {
  return entries.map(({ name }) => name);
}

export function pathsOf(entries: readonly FileInfo[]): string[] {
  return entries.map(({ path }) => path);
}
