import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

export const ROOT: string = fileURLToPath(new URL("../../../", import.meta.url));

/** The part of a package.json that the checks read. */
export interface Manifest {
  name: string;
  version: string;
  files?: string[];
  exports?: Record<string, string | { types: string; default: string }>;
  dependencies?: Record<string, string>;
  optionalDependencies?: Record<string, string>;
  peerDependencies?: Record<string, string>;
  devDependencies?: Record<string, string>;
}

export interface Workspace {
  /** Without the scope: `core`. */
  name: string;
  folder: string;
  manifest: Manifest;
}

export interface EntryPoint {
  /** As in `core` or `core/adapter`. */
  path: string;
  types: string;
}

export function readManifest(folder: string): Manifest {
  return JSON.parse(readFileSync(join(folder, "package.json"), "utf8")) as Manifest;
}

/** The workspaces that are published. */
export function publishedWorkspaces(root: string = ROOT): Workspace[] {
  return workspacesIn(root, ["packages", "apps"]);
}

export function workspacesIn(root: string, groups: readonly string[]): Workspace[] {
  return groups
    .flatMap((group) => readdirSync(join(root, group)).map((name) => ({ name, folder: join(root, group, name) })))
    .filter(({ folder }) => existsSync(join(folder, "package.json")))
    .map((workspace) => ({ ...workspace, manifest: readManifest(workspace.folder) }));
}

/** The public entry points. `./internal` and `./lane` are only for our own packages, so they are left out. */
export function entryPoints({ name, folder, manifest }: Workspace): EntryPoint[] {
  return Object.entries(manifest.exports ?? {}).flatMap(([subpath, target]) =>
    typeof target === "string" || ["./internal", "./lane"].includes(subpath)
      ? []
      : { path: name + subpath.slice(1), types: join(folder, target.types) },
  );
}
