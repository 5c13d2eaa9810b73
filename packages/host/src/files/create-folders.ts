import { mkdir, stat } from "node:fs/promises";
import { fsPath, paths } from "./fs-path.ts";
import { failedWith, ignoreErrors } from "./system-errors.ts";

/** Like `mkdir -p`. Node's own `recursive` option is not used because it reports different error codes. */
export async function createFolders(path: string): Promise<void> {
  try {
    await createWithParents(path);
  } catch (thrown) {
    const found = await stat(fsPath(path)).catch(() => undefined);
    if (!found?.isDirectory()) throw thrown;
  }
}

/** Creates a path's parent folders. If a file is in the way, the caller's next operation on the path reports it. */
export async function createParents(path: string): Promise<void> {
  await ignoreErrors(createWithParents(paths.parent(path)), "EEXIST");
}

async function createWithParents(path: string): Promise<void> {
  try {
    await mkdir(fsPath(path));
  } catch (thrown) {
    if (!failedWith(thrown, "ENOENT") || paths.parent(path) === path) throw thrown;
    await createParents(path);
    await mkdir(fsPath(path));
  }
}
