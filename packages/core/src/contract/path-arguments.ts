import type { FileSystem } from "./file-system.ts";

/** For each file call, the positions of the arguments that are paths. */
export const PATH_ARGUMENTS: ReadonlyMap<string, readonly number[]> = new Map(
  Object.entries({
    absolutePath: [0],
    readTextFile: [0],
    readBinaryFile: [0],
    readStream: [0],
    writeFile: [0],
    writeStream: [0],
    appendFile: [0],
    renameFile: [0, 1],
    setMode: [0],
    createSymlink: [1],
    fileInfo: [0],
    listDir: [0],
    walk: [0],
    exists: [0],
    readLink: [0],
    canonicalPath: [0],
    canonicalChain: [0],
    openBound: [0],
    createDir: [0],
    remove: [0],
    createTempDir: [],
    createTempFile: [],
  } satisfies Record<keyof FileSystem, number[]>),
);
