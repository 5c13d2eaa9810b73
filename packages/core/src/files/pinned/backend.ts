import type { Backend, FileBackend, PinnedFileBackend } from "../../contract/backend.ts";
import type { FileInfo, SymlinkChain } from "../../contract/file-system.ts";
import { notSupported } from "../../not-supported.ts";
import { fileErrorCode, fileFailure, isAbsence, isVerdict } from "../failures.ts";
import { renamePinned } from "./rename.ts";
import { paths, plainPath, requireFolder } from "./spelling.ts";

type Signal = AbortSignal | undefined;

/** The backend of `withoutSymlinks()`. It settles every odd spelling, so that an adapter only meets plain ones. */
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
    canonicalChain: (path, signal) => emptyChain(files, path, signal),

    async info(path, signal) {
      return { ...(await files.info(await existing(path, signal), signal)), name: paths.name(path), path };
    },
    async list(path, signal) {
      const plain = await existing(path, signal);
      return respelled(await files.list(plain, signal), plain, path);
    },
    async walk(root, limits, signal) {
      const plain = await existing(root, signal);
      const { entries, complete } = await files.walk(plain, limits, signal);
      return { entries: respelled(entries, plain, root), complete };
    },
    async canonicalPath(path, signal) {
      const plain = await existing(path, signal);
      if ((await files.info(plain, signal)).kind === "symlink") throw fileFailure("path_changed");
      return plain;
    },

    async write(path, content, plan, abortSignal) {
      if (/\/\.{0,2}$/.test(path)) {
        const isThere = await found(existing(path, abortSignal));
        throw fileFailure(isThere && plan.exclusive ? "already_exists" : "is_directory");
      }
      return files.write(await plainPath(files, path, { abortSignal, creates: true }), content, plan, abortSignal);
    },
    async createDir(path, recursive) {
      return files.createDir(await plainPath(files, path, { creates: recursive }), recursive);
    },
    async createSymlink(target, path) {
      const plain = await plainPath(files, path);
      if (!path.endsWith("/")) return files.createSymlink(target, plain);
      await files.info(plain, undefined);
      throw fileFailure("already_exists");
    },
    async remove(path, recursive) {
      const plain = await plainPath(files, path);
      if (path.endsWith("/") && (await files.info(plain, undefined)).kind !== "directory")
        throw fileFailure("not_directory");
      return files.remove(plain, recursive);
    },
  };
}

/** For a call that looks a path up, to which a trailing slash means "follow it, and find a folder". */
async function existingPath(files: PinnedFileBackend, path: string, abortSignal: Signal): Promise<string> {
  const plain = await plainPath(files, path, { abortSignal });
  if (path.endsWith("/")) await requireFolder(files, plain, { abortSignal });
  return plain;
}

async function emptyChain(files: PinnedFileBackend, path: string, abortSignal: Signal): Promise<SymlinkChain> {
  try {
    const { kind } = await files.info(await plainPath(files, path, { abortSignal }), abortSignal);
    if (kind === "symlink") throw fileFailure("path_changed");
  } catch (thrown) {
    if (fileErrorCode(thrown) === "path_changed" || !isVerdict(thrown)) throw thrown;
    if (!isAbsence(thrown)) return { hops: [], end: "unreadable" };
  }
  return { hops: [], end: "complete" };
}

function found(lookup: Promise<unknown>): Promise<boolean> {
  return lookup.then(
    () => true,
    (thrown: unknown) => (fileErrorCode(thrown) === "not_found" ? false : Promise.reject(thrown)),
  );
}

function respelled(entries: FileInfo[], plain: string, spelled: string): FileInfo[] {
  if (plain === spelled) return entries;
  const start = paths.anchor(plain, "").length;
  return entries.map((entry) => ({ ...entry, path: paths.anchor(spelled, entry.path.slice(start)) }));
}
