import { chmod, mkdir, symlink } from "node:fs/promises";
import type { FileBackend } from "@execenv/core/adapter";
import { createFolders } from "./create-folders.ts";
import { findDestination } from "./destination.ts";
import { fsPath } from "./fs-path.ts";
import { readUserLink, realPath, statEntry } from "./info.ts";
import { list, walk } from "./list.ts";
import { openBound, readFile, readStream } from "./read.ts";
import { remove } from "./remove.ts";
import { renameEntry } from "./rename.ts";
import { type WriteContext, write } from "./write.ts";

export function createFileBackend(context: WriteContext): FileBackend {
  return {
    read: readFile,
    readStream,
    write: async (path, content, plan, abortSignal) =>
      write(await findDestination(path, plan.exclusive), content, plan, abortSignal, context),
    rename: (from, to) => renameEntry(from, to, context.stagingPaths),
    setMode: (path, mode) => chmod(fsPath(path), mode),
    createSymlink: (target, path) => symlink(fsPath(target), fsPath(path)),
    createDir: (path, recursive) => (recursive ? createFolders(path) : mkdir(fsPath(path))),
    remove,
    createTemp: (name, kind) => context.tempFolder.createEntry(name, kind),
    info: statEntry,
    list,
    walk,
    readLink: readUserLink,
    canonicalPath: realPath,
    open: openBound,
  };
}
