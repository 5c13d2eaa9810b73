import { createHash } from "node:crypto";

/** The name of a session's cache volume. `incarnation` is absent on a lane without a store. */
export function cacheName(sessionId: string, incarnation: string = ""): string {
  return `execenv-cache-${createHash("sha256").update(`${sessionId}/${incarnation}`).digest("hex").slice(0, 32)}`;
}
