import { closeSync, constants, fstat, open, readlinkSync } from "node:fs";
import { lstat, mkdir } from "node:fs/promises";
import { promisify } from "node:util";
import { decodeName, fileFailure } from "@execenv/core/adapter";
import { fsPath, paths } from "./fs-path.ts";
import { failedWith, ignoreErrors } from "./system-errors.ts";

/** Linux's flag to get a descriptor without opening the file: no permission check, no effect on a FIFO or device. */
const O_PATH = 0o10000000;
const { O_DIRECTORY, O_NOFOLLOW } = constants;

const openDescriptor = promisify(open);
const statDescriptor = promisify(fstat);

type Work<T> = (path: string) => Promise<T>;

/**
 * Opens each parent folder of `path` without following symbolic links, and calls `work` with "/proc/self/fd/N/NAME".
 * That path is *pinned*: replacing a parent with a link cannot redirect it. This stands in for `openat`, which Node
 * lacks. `path` must be absolute and normalised. Its last component may be a link, or missing.
 */
export async function withPinnedParent<T>(path: string, work: Work<T>, createsParents: boolean = false): Promise<T> {
  const names = path.split("/").slice(1);
  const name = names.pop() || ".";
  let folder = await openDescriptor("/", O_PATH | O_DIRECTORY);
  try {
    for (const step of names) {
      const next = await openFolder(paths.anchor(descriptorPath(folder), step), createsParents);
      closeSync(folder);
      folder = next;
    }
    return await work(paths.anchor(descriptorPath(folder), name));
  } finally {
    closeSync(folder);
  }
}

/** Like `withPinnedParent`, for system calls that follow links: it also opens the last component, or rejects a link. */
export function withPinnedEntry<T>(path: string, work: Work<T>): Promise<T> {
  return withPinnedParent(path, async (entry) => {
    const descriptor = await openDescriptor(fsPath(entry), O_PATH | O_NOFOLLOW);
    try {
      if ((await statDescriptor(descriptor)).isSymbolicLink()) throw fileFailure("path_changed");
      return await work(descriptorPath(descriptor));
    } finally {
      closeSync(descriptor);
    }
  });
}

/** Converts "/proc/self/fd/N" to the folder's current path, which other processes can use. Otherwise `undefined`. */
export function realPathOfPinned(folder: string): string | undefined {
  try {
    return /^\/proc\/self\/fd\/\d+$/.test(folder) ? decodeName(readlinkSync(folder, "buffer")) : undefined;
  } catch {
    return undefined;
  }
}

async function openFolder(entry: string, creates: boolean): Promise<number> {
  try {
    return await openDescriptor(fsPath(entry), O_PATH | O_DIRECTORY | O_NOFOLLOW);
  } catch (thrown) {
    if (creates && failedWith(thrown, "ENOENT")) {
      await ignoreErrors(mkdir(fsPath(entry)), "EEXIST");
      return openFolder(entry, false);
    }
    if (!failedWith(thrown, "ENOTDIR")) throw thrown;
    // A symbolic link also gives ENOTDIR. If the entry is now a folder or is missing, it was replaced after the open.
    const found = await ignoreErrors(lstat(fsPath(entry)), "ENOENT");
    throw !found || found.isSymbolicLink() || found.isDirectory() ? fileFailure("path_changed") : thrown;
  }
}

function descriptorPath(descriptor: number): string {
  return `/proc/self/fd/${descriptor}`;
}
