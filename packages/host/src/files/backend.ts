import { chmod, mkdir, symlink } from "node:fs/promises";
import type { FileBackend } from "@execenv/core/adapter";
import { createFolders } from "./create-folders.ts";
import { findDestination } from "./destination.ts";
import { describe, linkTarget, realPath } from "./info.ts";
import { list, walk } from "./list.ts";
import { native } from "./native-path.ts";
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
    rename: (from, to) => renameEntry(from, to, context.stages),
    setMode: (path, mode) => chmod(native(path), mode),
    createSymlink: (target, path) => symlink(native(target), native(path)),
    createDir: (path, recursive) => (recursive ? createFolders(path) : mkdir(native(path))),
    remove,
    createTemp: (name, kind) => context.tempFolder.createEntry(name, kind),
    info: describe,
    list,
    walk,
    readLink: linkTarget,
    canonicalPath: realPath,
    open: openBound,
  };
}
