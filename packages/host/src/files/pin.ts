import { closeSync, constants, fstat, open, readlinkSync } from "node:fs";
import { lstat, mkdir } from "node:fs/promises";
import { promisify } from "node:util";
import { decodeName, fileFailure } from "@execenv/core/adapter";
import { native, paths } from "./native-path.ts";
import { failedWith, tolerating } from "./system-errors.ts";

/** Linux's flag for a descriptor that only names a file. It needs no permission, and wakes no FIFO or device. */
const O_PATH = 0o10000000;
const { O_DIRECTORY, O_NOFOLLOW } = constants;

const openDescriptor = promisify(open);
const describeDescriptor = promisify(fstat);

type Work<T> = (path: string) => Promise<T>;

/**
 * Gives `work` a name for the entry at a plain `path` that no swap of a folder can lead elsewhere. The entry itself may
 * be a link, or missing. Node has no `openat`, but a descriptor's name in /proc does the same.
 */
export async function inPinnedParent<T>(path: string, work: Work<T>, createsParents: boolean = false): Promise<T> {
  const names = path.split("/").slice(1);
  const name = names.pop() || ".";
  let folder = await openDescriptor("/", O_PATH | O_DIRECTORY);
  try {
    for (const step of names) {
      const next = await enter(paths.anchor(nameOf(folder), step), createsParents);
      closeSync(folder);
      folder = next;
    }
    return await work(paths.anchor(nameOf(folder), name));
  } finally {
    closeSync(folder);
  }
}

/** The same for a call that would follow a final link: the name is that of the file or folder itself. */
export function onPinned<T>(path: string, work: Work<T>): Promise<T> {
  return inPinnedParent(path, async (entry) => {
    const descriptor = await openDescriptor(native(entry), O_PATH | O_NOFOLLOW);
    try {
      if ((await describeDescriptor(descriptor)).isSymbolicLink()) throw fileFailure("path_changed");
      return await work(nameOf(descriptor));
    } finally {
      closeSync(descriptor);
    }
  });
}

/** If `folder` is a name that `inPinnedParent` has given, its present path, which other processes can use too. */
export function pathOfPinned(folder: string): string | undefined {
  try {
    return /^\/proc\/self\/fd\/\d+$/.test(folder) ? decodeName(readlinkSync(folder, "buffer")) : undefined;
  } catch {
    return undefined;
  }
}

async function enter(entry: string, creates: boolean): Promise<number> {
  try {
    return await openDescriptor(native(entry), O_PATH | O_DIRECTORY | O_NOFOLLOW);
  } catch (thrown) {
    if (creates && failedWith(thrown, "ENOENT")) {
      await tolerating(mkdir(native(entry)), "EEXIST");
      return enter(entry, false);
    }
    if (!failedWith(thrown, "ENOTDIR")) throw thrown;
    // The kernel says this of a link too. What is a folder by now, or gone, has changed since.
    const found = await tolerating(lstat(native(entry)), "ENOENT");
    throw !found || found.isSymbolicLink() || found.isDirectory() ? fileFailure("path_changed") : thrown;
  }
}

function nameOf(descriptor: number): string {
  return `/proc/self/fd/${descriptor}`;
}
