import { chmod, mkdir, symlink } from "node:fs/promises";
import { type FileBackend, fileFailure } from "@execenv/core/adapter";
import { createFolders } from "./create-folders.ts";
import { describe, readLink, realPath } from "./info.ts";
import { list, walk } from "./list.ts";
import { native } from "./native-path.ts";
import { openBound, readFile, readStream } from "./read.ts";
import { remove } from "./remove.ts";
import { renameEntry } from "./rename.ts";
import { failedWith } from "./system-errors.ts";
import type { TempFolder } from "./temp-folder.ts";
import { write } from "./write.ts";

export function createFileBackend(tempFolder: TempFolder): FileBackend {
  return {
    read: readFile,
    readStream,
    write: (path, content, plan, abortSignal) => write(path, content, plan, abortSignal, tempFolder),
    rename: renameEntry,
    setMode: (path, mode) => chmod(native(path), mode),
    createSymlink: (target, path) => symlink(native(target), native(path)),
    createDir: (path, recursive) => (recursive ? createFolders(path) : mkdir(native(path))),
    remove,
    createTemp: (name, kind) => tempFolder.createEntry(name, kind),
    info: describe,
    list,
    walk,
    readLink: (path) =>
      readLink(path).catch((thrown: unknown) => {
        throw failedWith(thrown, "EINVAL") ? fileFailure("invalid", "it is not a link") : thrown;
      }),
    canonicalPath: realPath,
    open: openBound,
  };
}
