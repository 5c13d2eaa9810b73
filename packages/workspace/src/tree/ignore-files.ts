import { type ExecutionEnv, FileError, type FileInfo, type PathRules } from "@execenv/core";
import type { Budget } from "../budget.ts";
import { ifAnswered, leaveOut } from "./failures.ts";

/** The rules come from the target, and every entry is held against each of them. */
export const MAX_IGNORE_FILE_BYTES: number = 256 * 1024;

interface OuterFolders {
  /** From the top down to the root. */
  folders: { path: string; wayToRoot: string[] }[];
  /** The `.git` in the first of them. */
  marker: FileInfo | undefined;
}

/** An ignore file that applies to a whole listing. */
interface OuterIgnoreFile {
  content: Uint8Array;
  /** The names from the folder that its rules speak of down to the listing's root. */
  wayToRoot: string[];
}

/** The content of an ignore file. Like git, it takes none that is a link. */
export async function readIgnoreFile(
  env: ExecutionEnv,
  file: FileInfo,
  relativePath: string,
  budget: Budget,
): Promise<Uint8Array | undefined> {
  if (file.kind !== "file") return undefined;
  if (file.size > MAX_IGNORE_FILE_BYTES) {
    leaveOut(budget, relativePath, new FileError("too_large", "The ignore file is too large."));
    return undefined;
  }
  const read = await env.readBinaryFile(file.path, budget.signal);
  if (read.ok) return read.value;
  leaveOut(budget, relativePath, read.error);
  return undefined;
}

/** The folders whose `.gitignore` applies to a whole listing: its root, and in a repository those above it. */
export async function findOuterFolders(
  env: ExecutionEnv,
  paths: PathRules,
  root: string,
  budget: Budget,
): Promise<OuterFolders> {
  const realRoot = ifAnswered(await env.canonicalPath(root, budget.signal));
  if (realRoot === undefined) return { folders: [], marker: undefined };
  const folders = [{ path: realRoot, wayToRoot: [] as string[] }];
  for (const { path, wayToRoot } of folders) {
    if (paths.parent(path) !== path)
      folders.push({ path: paths.parent(path), wayToRoot: [paths.name(path), ...wayToRoot] });
  }

  const markers = await Promise.all(folders.map(({ path }) => env.fileInfo(paths.anchor(path, ".git"), budget.signal)));
  const repositories = markers.map(ifAnswered);
  // Where a guard's rule hides .git, a repository may start.
  const hidden = markers.findLastIndex((marker) => !marker.ok && marker.error.reason === "denied");
  const top = repositories.some(Boolean) ? repositories.findIndex(Boolean) : Math.max(hidden, 0);
  return { folders: folders.slice(0, top + 1).reverse(), marker: repositories[top] };
}

/** Their `.gitignore` files, the weakest first. */
export async function readOuterIgnoreFiles(
  env: ExecutionEnv,
  paths: PathRules,
  { folders }: OuterFolders,
  budget: Budget,
): Promise<OuterIgnoreFile[]> {
  const files = await Promise.all(
    folders.map(async ({ path, wayToRoot }) => {
      const file = ifAnswered(await env.fileInfo(paths.anchor(path, ".gitignore"), budget.signal));
      const content = file && (await readIgnoreFile(env, file, `${"../".repeat(wayToRoot.length)}.gitignore`, budget));
      return content ? [{ content, wayToRoot }] : [];
    }),
  );
  return files.flat();
}
