import { randomBytes } from "node:crypto";
import { forEachConcurrently } from "./concurrency.ts";
import { absolutePathOf, type Endpoint } from "./endpoint.ts";

/** How long the destination may keep working, or cleaning up, after an abort or a timeout. */
export const GRACE_MS = 2000;

/**
 * A temporary path next to `path`, where its replacement is written before a rename. It does not use the env's own
 * prefix for temporary files, which a guard reserves.
 */
export function stagingPathFor(path: string): string {
  return `${path.slice(0, path.lastIndexOf("/") + 1)}.copying-${randomBytes(6).toString("hex")}`;
}

/** Removes a failed copy's temporary files, ignoring errors. It has its own timeout, so it works after an abort. */
export function removeLeftovers(endpoint: Endpoint, paths: readonly string[]): Promise<void> {
  const options = { force: true, abortSignal: AbortSignal.timeout(GRACE_MS) };
  return forEachConcurrently(paths, (path) => endpoint.files.remove(absolutePathOf(endpoint, path), options));
}
