import { chmod, lstat, mkdir, symlink } from "node:fs/promises";
import type { FileInfo } from "@execenv/core";
import { fileFailure, type PinnedFileBackend } from "@execenv/core/adapter";
import { pinnedDestination } from "./destination.ts";
import { describe, linkTarget } from "./info.ts";
import { list, walk } from "./list.ts";
import { native, paths } from "./native-path.ts";
import { inPinnedParent, onPinned } from "./pin.ts";
import { openBound, readFile, readStream } from "./read.ts";
import { remove } from "./remove.ts";
import { kernelRename } from "./rename.ts";
import { failedWith } from "./system-errors.ts";
import { type WriteContext, write } from "./write.ts";

/** The ordinary calls, on names that no link can lead elsewhere. */
export function createPinnedBackend(context: WriteContext): PinnedFileBackend {
  return {
    read: (path, limit, abortSignal) => onPinned(path, (file) => readFile(file, limit, abortSignal)),
    readStream: (path, range) => onPinned(path, (file) => readStream(file, range)),
    open: (path) => onPinned(path, openBound),
    setMode: (path, mode) => onPinned(path, (file) => chmod(file, mode)),
    info: describePinned,
    list: listPinned,
    walk: (root, limits, abortSignal) =>
      walk(root, limits, abortSignal, { describe: describePinned, list: listPinned }),
    readLink: (path) => inPinnedParent(path, linkTarget),
    createSymlink: (target, path) => inPinnedParent(path, (entry) => symlink(native(target), native(entry))),
    createDir: (path, recursive) => inPinnedParent(path, (entry) => createFolder(entry, recursive), recursive),
    remove: (path, recursive) => inPinnedParent(path, (entry) => remove(entry, recursive)),
    rename: (from, to) =>
      inPinnedParent(from, (source) => inPinnedParent(to, (entry) => kernelRename(source, entry))).catch(
        translating("EXDEV", "cross_device"),
      ),
    write: (path, content, plan, abortSignal) =>
      inPinnedParent(
        path,
        async (entry) => write(await pinnedDestination(entry, plan.exclusive), content, plan, abortSignal, context),
        true,
      ).catch(translating("ELOOP", "path_changed")),
  };
}

async function describePinned(path: string): Promise<FileInfo> {
  return { ...(await inPinnedParent(path, describe)), name: paths.name(path), path };
}

async function listPinned(path: string, abortSignal?: AbortSignal, limit?: number): Promise<FileInfo[]> {
  const entries = await onPinned(path, (folder) => list(folder, abortSignal, limit));
  for (const entry of entries) entry.path = paths.anchor(path, entry.name);
  return entries;
}

async function createFolder(entry: string, acceptsOne: boolean): Promise<void> {
  try {
    await mkdir(native(entry));
  } catch (thrown) {
    const found = acceptsOne ? await lstat(native(entry)).catch(() => undefined) : undefined;
    if (found?.isSymbolicLink()) throw fileFailure("path_changed");
    if (!found?.isDirectory()) throw thrown;
  }
}

function translating(systemCode: string, code: string): (thrown: unknown) => never {
  return (thrown) => {
    throw failedWith(thrown, systemCode) ? fileFailure(code) : thrown;
  };
}
