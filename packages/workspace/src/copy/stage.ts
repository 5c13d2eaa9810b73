import { randomBytes } from "node:crypto";
import { eachOverlapped } from "./overlap.ts";
import { type Place, pathIn } from "./place.ts";
import { GRACE_MS } from "./wind-down.ts";

/** A name beside an entry, for its replacement until that is whole. A guard reserves those of the env's own writes. */
export function stageFor(path: string): string {
  return `${path.slice(0, path.lastIndexOf("/") + 1)}.copying-${randomBytes(6).toString("hex")}`;
}

/** Removes what a failed copy has left, as far as it can, also when the copy's own time is over. */
export function discard(place: Place, paths: readonly string[]): Promise<void> {
  const options = { force: true, abortSignal: AbortSignal.timeout(GRACE_MS) };
  return eachOverlapped(paths, (path) => place.files.remove(pathIn(place, path), options));
}
