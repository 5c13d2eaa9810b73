import type { Backend } from "../../contract/backend.ts";
import type { FileBackend, PinnedFileBackend } from "../../contract/file-backend.ts";
import type { FileInfo, SymlinkChain } from "../../contract/file-system.ts";
import { notSupported } from "../../not-supported.ts";
import { fileErrorCode, fileFailure, isMissing, isPathError } from "../failures.ts";
import { normalizePath, paths, requireFolder } from "./normalize.ts";
import { renamePinned } from "./rename.ts";

type Signal = AbortSignal | undefined;

/** The backend of `withoutSymlinks()`. It handles `.`, `..` and trailing slashes, so adapters get only normalised paths. */
export function filesWithoutSymlinks({ pinnedFiles: files, files: ordinary }: Backend): FileBackend {
  if (!files) throw notSupported("withoutSymlinks", "It needs Linux's /proc, and an mv and an ln that have -T.");
  const existing = (path: string, abortSignal?: Signal): Promise<string> => existingPath(files, path, abortSignal);

  return {
    read: async (path, limit, signal) => files.read(await existing(path, signal), limit, signal),
    readStream: async (path, range, signal) => files.readStream(await existing(path, signal), range, signal),
    open: async (path, signal) => files.open(await existing(path, signal), signal),
    readLink: async (path, signal) => files.readLink(await existing(path, signal), signal),
    setMode: async (path, mode) => files.setMode(await existing(path), mode),
    rename: (from, to) => renamePinned(files, from, to),
    createTemp: (name, kind) => ordinary.createTemp(name, kind),
    canonicalChain: (path, signal) => chainWithoutLinks(files, path, signal),

    async info(path, signal) {
      return { ...(await files.info(await existing(path, signal), signal)), name: paths.name(path), path };
    },
    async list(path, signal) {
      const normalized = await existing(path, signal);
      return underGivenPath(await files.list(normalized, signal), normalized, path);
    },
    async walk(root, limits, signal) {
      const normalized = await existing(root, signal);
      const { entries, complete } = await files.walk(normalized, limits, signal);
      return { entries: underGivenPath(entries, normalized, root), complete };
    },
    async canonicalPath(path, signal) {
      const normalized = await existing(path, signal);
      if ((await files.info(normalized, signal)).kind === "symlink") throw fileFailure("path_changed");
      return normalized;
    },

    async write(path, content, plan, abortSignal) {
      if (/\/\.{0,2}$/.test(path)) {
        const isThere = await exists(existing(path, abortSignal));
        throw fileFailure(isThere && plan.exclusive ? "already_exists" : "is_directory");
      }
      return files.write(await normalizePath(files, path, { abortSignal, creates: true }), content, plan, abortSignal);
    },
    async createDir(path, recursive) {
      return files.createDir(await normalizePath(files, path, { creates: recursive }), recursive);
    },
    async createSymlink(target, path) {
      const normalized = await normalizePath(files, path);
      if (!path.endsWith("/")) return files.createSymlink(target, normalized);
      await files.info(normalized, undefined);
      throw fileFailure("already_exists");
    },
    async remove(path, recursive) {
      const normalized = await normalizePath(files, path);
      if (path.endsWith("/") && (await files.info(normalized, undefined)).kind !== "directory")
        throw fileFailure("not_directory");
      return files.remove(normalized, recursive);
    },
  };
}

/** Normalises a path that must exist. With a trailing slash, it must be a directory and no link. */
async function existingPath(files: PinnedFileBackend, path: string, abortSignal: Signal): Promise<string> {
  const normalized = await normalizePath(files, path, { abortSignal });
  if (path.endsWith("/")) await requireFolder(files, normalized, { abortSignal });
  return normalized;
}

async function chainWithoutLinks(files: PinnedFileBackend, path: string, abortSignal: Signal): Promise<SymlinkChain> {
  try {
    const { kind } = await files.info(await normalizePath(files, path, { abortSignal }), abortSignal);
    if (kind === "symlink") throw fileFailure("path_changed");
  } catch (thrown) {
    if (fileErrorCode(thrown) === "path_changed" || !isPathError(thrown)) throw thrown;
    if (!isMissing(thrown)) return { hops: [], end: "unreadable" };
  }
  return { hops: [], end: "complete" };
}

function exists(lookup: Promise<unknown>): Promise<boolean> {
  return lookup.then(
    () => true,
    (thrown: unknown) => (fileErrorCode(thrown) === "not_found" ? false : Promise.reject(thrown)),
  );
}

function underGivenPath(entries: FileInfo[], normalized: string, given: string): FileInfo[] {
  if (normalized === given) return entries;
  const start = paths.anchor(normalized, "").length;
  return entries.map((entry) => ({ ...entry, path: paths.anchor(given, entry.path.slice(start)) }));
}
