import { mkdir, stat } from "node:fs/promises";
import { native, paths } from "./native-path.ts";
import { failedWith, tolerating } from "./system-errors.ts";

/** Creates a folder and its parents, and accepts a folder or a link to one. Node's `recursive` has other errors. */
export async function createFolders(path: string): Promise<void> {
  try {
    await createWithParents(path);
  } catch (thrown) {
    const found = await stat(native(path)).catch(() => undefined);
    if (!found?.isDirectory()) throw thrown;
  }
}

/** Creates the folders above a path. What is in the way is left for the next call on that path to report. */
export async function createParents(path: string): Promise<void> {
  await tolerating(createWithParents(paths.parent(path)), "EEXIST");
}

async function createWithParents(path: string): Promise<void> {
  try {
    await mkdir(native(path));
  } catch (thrown) {
    if (!failedWith(thrown, "ENOENT") || paths.parent(path) === path) throw thrown;
    await createParents(path);
    await mkdir(native(path));
  }
}
