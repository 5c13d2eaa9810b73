import { createHash } from "node:crypto";

/** The name of a session's cache volume. A lane without a store has no incarnation. */
export function cacheName(sessionId: string, incarnation: string = ""): string {
  return `execenv-cache-${createHash("sha256").update(`${sessionId}/${incarnation}`).digest("hex").slice(0, 32)}`;
}
