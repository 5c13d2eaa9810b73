import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { isRegularFile, type LanesSource, namesBelow, realLocation } from "@execenv/lanes/internal";
import { orUndefined, pathAndAncestors } from "./find-file.ts";

/** The state of a path at one moment. */
interface PathState {
  /** The path with symbolic links resolved. */
  location: string;
  /** The content's hash, or `null` if it is not a regular file. Absent if only the location matters, as for a mount. */
  sha256?: string | null;
}

/** The state of a configuration, and of every local path that it names. */
export type Fingerprint = Record<string, PathState>;

export function sha256Of(content: string | Uint8Array): string {
  return createHash("sha256").update(content).digest("hex");
}

/** For the configuration file, this uses the hash of the bytes that were parsed, since the file may have changed. */
export function fingerprintOf(source: LanesSource): Fingerprint {
  const parsed = isRegularFile(source.path) ? source.sha256 : null;
  return {
    ...Object.fromEntries(source.mountAndStorePaths().map((path) => [path, stateOf(path, false)])),
    ...Object.fromEntries(source.pathsRead().map((path) => [path, stateOf(path, true)])),
    [source.path]: { location: realLocation(source.path), sha256: parsed },
  };
}

/** A new fingerprint of the same paths. */
export function refreshFingerprint(fingerprint: Fingerprint): Fingerprint {
  const states = Object.entries(fingerprint).map(([path, old]) => [path, stateOf(path, old.sha256 !== undefined)]);
  return Object.fromEntries(states) as Fingerprint;
}

/** The paths that differ between two fingerprints, and that write access to `folders` is enough to change. */
export function changesWithin(folders: readonly string[], before: Fingerprint, after: Fingerprint): string[] {
  return Object.entries(before).flatMap(([path, old]) => {
    const now = after[path];
    if (!now || (now.location === old.location && now.sha256 === old.sha256)) return [];
    return folders.some((folder) => passesThrough(folder, path) || namesBelow(folder, old.location)) ? [path] : [];
  });
}

/** Whether `path` or one of its ancestors is inside `folder`, with symbolic links resolved. */
export function passesThrough(folder: string, path: string): boolean {
  return pathAndAncestors(path).some((step) => namesBelow(folder, realLocation(step)));
}

function stateOf(path: string, withContent: boolean): PathState {
  const location = realLocation(path);
  return withContent ? { location, sha256: hashOfFile(location) } : { location };
}

function hashOfFile(path: string): string | null {
  return orUndefined(() => (isRegularFile(path) ? sha256Of(readFileSync(path)) : null)) ?? null;
}
