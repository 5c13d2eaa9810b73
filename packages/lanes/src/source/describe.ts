import { isAbsolute, resolve } from "node:path";
import { expandHome } from "../config/home.ts";
import type { Config, Lane } from "../config/read.ts";
import { findLane } from "../factory.ts";
import type { Lanes } from "../lanes.ts";
import { mountAndStorePaths, pathsRead, realLocation } from "./local-paths.ts";
import { variablesRead } from "./secrets.ts";

/** The configuration file that lanes were loaded from, and the local paths and variables that it uses. */
export interface LanesSource {
  /** The file's absolute path, in which links are not resolved. */
  path: string;
  /** The hash of the bytes that were parsed. */
  sha256: string;
  /** The paths that the client reads or runs because of the file: the file itself, adapters, programs, keys and settings. */
  pathsRead(): string[];
  /** The sources of the lanes' bind mounts, and their snapshot folders. */
  mountAndStorePaths(): string[];
  /** The client's folders that a sandboxed or guarded lane can write to. */
  writableFolders(lane: string | undefined): string[];
  /** Whether a lane on this machine works in a new folder, which is removed with its env. */
  hasNewWorkspace(lane: string | undefined): boolean;
  /** The names of the variables that the file has read. */
  variables(): { public: string[]; secret: string[] };
}

const configs = new WeakMap<Lanes, Config>();

/** Lets `configFileOf` find the configuration, without a public member of `Lanes`. */
export function rememberConfig(lanes: Lanes, config: Config): Lanes {
  configs.set(lanes, config);
  return lanes;
}

/** For the `execenv` command. It returns `undefined` for lanes that were given in code. */
export function configFileOf(lanes: Lanes): LanesSource | undefined {
  const config = configs.get(lanes);
  const file = config?.root.origin.file;
  if (!file) return undefined;
  return {
    path: file.path,
    sha256: file.sha256,
    pathsRead: () => pathsRead(config),
    mountAndStorePaths: () => mountAndStorePaths(config),
    writableFolders: (name) => writableFolders(findLane(config, name), config.root.origin.folder).map(realLocation),
    hasNewWorkspace: (name) => hasNewWorkspace(findLane(config, name)),
    variables: () => variablesRead(config),
  };
}

function writableFolders(lane: Lane, ownFolder: string): string[] {
  const { type, options } = lane;
  if (type.declaration.isThisMachine) return writableByFileCalls(lane, ownFolder);
  const mounted =
    type.declaration.bindMounts?.(options).flatMap(({ source, readOnly }) => (readOnly ? [] : source)) ?? [];
  // A container that exists already, such as a development container, often has the project mounted.
  return type.declaration.hasUnknownMounts?.(options) ? [...mounted, ownFolder] : mounted;
}

/** For a lane on this machine. If it may run commands, it can write anywhere, so no folders are tracked. */
function writableByFileCalls(lane: Lane, ownFolder: string): string[] {
  const { options, policy } = lane;
  const { cwd = "." } = options;
  if (policy?.commands !== "deny" || policy.readOnly === true) return [];
  const roots = (policy.roots ?? [".", ownFolder]).map(expandHome);
  const persistent = hasNewWorkspace(lane) ? roots.filter(isAbsolute) : roots;
  return persistent.map((root) => resolve(expandHome(String(cwd)), root));
}

function hasNewWorkspace({ type, options }: Lane): boolean {
  return type.declaration.hasNewWorkspace?.(options) === true;
}
