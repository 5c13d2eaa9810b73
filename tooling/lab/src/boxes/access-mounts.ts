import { chmodSync, mkdirSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { checkout } from "../folders.ts";

/**
 * Gives the bind mounts (source, mount point) that let another user reach Node and the checkout. Each parent folder
 * that the user cannot enter is covered by a readable one that holds only those two.
 */
export function accessMounts(scratch: string): string[] {
  const entries = readdirSync(checkout, { withFileTypes: true }).filter((entry) => !entry.isSymbolicLink());
  const covers = new Map<string, string>();
  const mounts: string[] = [];
  for (const path of [process.execPath, ...entries.map(({ name }) => join(checkout, name))]) {
    const closed = ancestors(path).find((folder) => (statSync(folder).mode & 0o005) !== 0o005);
    if (closed === undefined) continue;
    const cover = covers.get(closed) ?? join(scratch, `cover-${covers.size}`);
    covers.set(closed, cover);
    const mountPoint = join(cover, relative(closed, path));
    mkdirSync(dirname(mountPoint), { recursive: true });
    for (const folder of ancestors(mountPoint)) if (folder.startsWith(cover)) chmodSync(folder, 0o755);
    if (statSync(path).isDirectory()) mkdirSync(mountPoint);
    else writeFileSync(mountPoint, "");
    mounts.push(path, mountPoint);
  }
  return [...mounts, ...[...covers].flatMap(([closed, cover]) => [cover, closed])];
}

/** The path's parent folders, outermost first and without `/`. */
function ancestors(path: string): string[] {
  const parent = dirname(path);
  return parent === "/" ? [] : [...ancestors(parent), parent];
}
