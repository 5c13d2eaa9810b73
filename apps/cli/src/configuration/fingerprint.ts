import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { isRegularFile, type LanesSource, namesBelow, realLocation } from "@execenv/lanes";
import { pathAndAncestors } from "./find-file.ts";

/** What a path was at one time. */
export interface PathState {
  /** Where it led. */
  location: string;
  /** Of its content, or `null` if it was no file. Absent where only the location counts, as for a mount's source. */
  sha256?: string | null;
}

/** The state of a configuration, and of every local path that it names. */
export type Fingerprint = Record<string, PathState>;

export function sha256Of(content: string | Uint8Array): string {
  return createHash("sha256").update(content).digest("hex");
}

/** For the configuration itself, it has the bytes that were parsed: the file may have changed again since. */
export function fingerprintOf(source: LanesSource): Fingerprint {
  const parsed = isRegularFile(source.path) ? source.sha256 : null;
  return {
    ...Object.fromEntries(source.pathsShared().map((path) => [path, stateOf(path, false)])),
    ...Object.fromEntries(source.pathsRead().map((path) => [path, stateOf(path, true)])),
    [source.path]: { location: realLocation(source.path), sha256: parsed },
  };
}

/** The same paths as they are now. */
export function takeAgain(fingerprint: Fingerprint): Fingerprint {
  const states = Object.entries(fingerprint).map(([path, old]) => [path, stateOf(path, old.sha256 !== undefined)]);
  return Object.fromEntries(states) as Fingerprint;
}

/** The paths that differ between two fingerprints, and that somebody who can write in `folders` could have changed. */
export function changesWithin(folders: readonly string[], before: Fingerprint, after: Fingerprint): string[] {
  return Object.entries(before).flatMap(([path, old]) => {
    const now = after[path];
    if (!now || (now.location === old.location && now.sha256 === old.sha256)) return [];
    return folders.some((folder) => passesThrough(folder, path) || namesBelow(folder, old.location)) ? [path] : [];
  });
}

/** Whether `path`, or a folder on the way to it, is in `folder` once links are followed. */
export function passesThrough(folder: string, path: string): boolean {
  return pathAndAncestors(path).some((step) => namesBelow(folder, realLocation(step)));
}

function stateOf(path: string, withContent: boolean): PathState {
  const location = realLocation(path);
  return withContent ? { location, sha256: hashOfFile(location) } : { location };
}

function hashOfFile(path: string): string | null {
  try {
    return isRegularFile(path) ? sha256Of(readFileSync(path)) : null;
  } catch {
    return null;
  }
}
