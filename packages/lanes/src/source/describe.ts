import { isAbsolute, resolve } from "node:path";
import { expandHome } from "../config/home.ts";
import type { Config, Lane } from "../config/read.ts";
import { findLane } from "../factory.ts";
import type { Lanes } from "../lanes.ts";
import { pathsRead, pathsShared, realLocation } from "./local-paths.ts";
import { variablesRead } from "./variables.ts";

/**
 * What lanes that were loaded from a file rest on, on this machine.
 *
 * @internal
 */
export interface LanesSource {
  /** The file's absolute path, with any links that it was named by. */
  path: string;
  /** Of the very bytes that were parsed. */
  sha256: string;
  /** What the client reads or runs because of the file: itself, adapters, programs, keys and settings. */
  pathsRead(): string[];
  /** The sources of its mounts, and its folders of snapshots. */
  pathsShared(): string[];
  /** The folders here in which a lane that is otherwise confined may write. */
  writableFolders(lane: string | undefined): string[];
  /** Whether a lane of this machine works in a new folder, which goes with its env. */
  hasNewWorkspace(lane: string | undefined): boolean;
  /** The names of the variables that the file has read. */
  variables(): { public: string[]; secret: string[] };
}

const configs = new WeakMap<Lanes, Config>();

export function rememberConfig(lanes: Lanes, config: Config): Lanes {
  configs.set(lanes, config);
  return lanes;
}

/**
 * For the `execenv` command. It is `undefined` for lanes that were given in code.
 *
 * @internal
 */
export function describeSource(lanes: Lanes): LanesSource | undefined {
  const config = configs.get(lanes);
  const file = config?.root.origin.file;
  if (!file) return undefined;
  return {
    path: file.path,
    sha256: file.sha256,
    pathsRead: () => pathsRead(config),
    pathsShared: () => pathsShared(config),
    writableFolders: (name) => writableFolders(findLane(config, name), config.root.origin.folder).map(realLocation),
    hasNewWorkspace: (name) => hasNewWorkspace(findLane(config, name)),
    variables: () => variablesRead(config),
  };
}

function writableFolders(lane: Lane, ownFolder: string): string[] {
  const { type, options } = lane;
  if (type.schema.isThisMachine) return writableByFileCalls(lane, ownFolder);
  const mounted = type.schema.bindMounts?.(options).flatMap(({ source, readOnly }) => (readOnly ? [] : source)) ?? [];
  // A container that exists already, such as a development container, often has the project mounted.
  return type.schema.hasUnknownMounts?.(options) ? [...mounted, ownFolder] : mounted;
}

/** A lane that runs commands on this machine is not confined at all, so there is nothing to keep track of. */
function writableByFileCalls(lane: Lane, ownFolder: string): string[] {
  const { options, policy } = lane;
  const { cwd = "." } = options;
  if (policy?.commands !== "deny" || policy.readOnly === true) return [];
  const roots = (policy.roots ?? [".", ownFolder]).map(expandHome);
  const lasting = hasNewWorkspace(lane) ? roots.filter(isAbsolute) : roots;
  return lasting.map((root) => resolve(expandHome(String(cwd)), root));
}

function hasNewWorkspace({ type, options: { cwd = ".", workspaceBase } }: Lane): boolean {
  return type.schema.isThisMachine === true && workspaceBase !== undefined && !isAbsolute(expandHome(String(cwd)));
}
