import { chmod, lstat, mkdir, symlink } from "node:fs/promises";
import type { FileInfo } from "@execenv/core";
import { fileFailure, type PinnedFileBackend } from "@execenv/core/adapter";
import { pinnedDestination } from "./destination.ts";
import { fsPath, paths } from "./fs-path.ts";
import { readUserLink, statEntry } from "./info.ts";
import { list, walk } from "./list.ts";
import { withPinnedEntry, withPinnedParent } from "./pin.ts";
import { openBound, readFile, readStream } from "./read.ts";
import { remove } from "./remove.ts";
import { kernelRename } from "./rename.ts";
import { failedWith } from "./system-errors.ts";
import { type WriteContext, write } from "./write.ts";

/** The file operations of `withoutSymlinks`, which use paths that no symbolic link can redirect (see pin.ts). */
export function createPinnedBackend(context: WriteContext): PinnedFileBackend {
  return {
    read: (path, limit, abortSignal) => withPinnedEntry(path, (file) => readFile(file, limit, abortSignal)),
    readStream: (path, range) => withPinnedEntry(path, (file) => readStream(file, range)),
    open: (path) => withPinnedEntry(path, openBound),
    setMode: (path, mode) => withPinnedEntry(path, (file) => chmod(file, mode)),
    info: statPinned,
    list: listPinned,
    walk: (root, limits, abortSignal) => walk(root, limits, abortSignal, { statEntry: statPinned, list: listPinned }),
    readLink: (path) => withPinnedParent(path, readUserLink),
    createSymlink: (target, path) => withPinnedParent(path, (entry) => symlink(fsPath(target), fsPath(entry))),
    createDir: (path, recursive) => withPinnedParent(path, (entry) => createFolder(entry, recursive), recursive),
    remove: (path, recursive) => withPinnedParent(path, (entry) => remove(entry, recursive)),
    rename: (from, to) =>
      withPinnedParent(from, (source) => withPinnedParent(to, (entry) => kernelRename(source, entry))).catch(
        rethrowAs("EXDEV", "cross_device"),
      ),
    write: (path, content, plan, abortSignal) =>
      withPinnedParent(
        path,
        async (entry) => write(await pinnedDestination(entry, plan.exclusive), content, plan, abortSignal, context),
        true,
      ).catch(rethrowAs("ELOOP", "path_changed")),
  };
}

async function statPinned(path: string): Promise<FileInfo> {
  return { ...(await withPinnedParent(path, statEntry)), name: paths.name(path), path };
}

async function listPinned(path: string, abortSignal?: AbortSignal, limit?: number): Promise<FileInfo[]> {
  const entries = await withPinnedEntry(path, (folder) => list(folder, abortSignal, limit));
  for (const entry of entries) entry.path = paths.anchor(path, entry.name);
  return entries;
}

async function createFolder(entry: string, mayExist: boolean): Promise<void> {
  try {
    await mkdir(fsPath(entry));
  } catch (thrown) {
    const found = mayExist ? await lstat(fsPath(entry)).catch(() => undefined) : undefined;
    if (found?.isSymbolicLink()) throw fileFailure("path_changed");
    if (!found?.isDirectory()) throw thrown;
  }
}

function rethrowAs(systemCode: string, code: string): (thrown: unknown) => never {
  return (thrown) => {
    throw failedWith(thrown, systemCode) ? fileFailure(code) : thrown;
  };
}
