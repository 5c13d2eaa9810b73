import { decodeName, encodeName, hasRawBytes } from "@execenv/core/adapter";
import { unsafeEntry } from "./errors.ts";

/** An empty name (so also a leading or last `/`), `.`, `..`, a NUL, or half a surrogate pair that is no raw byte. */
const BAD_SPELLING = /(?:^|\/)\.{0,2}(?:\/|$)|[\0\ud800-\udc7f\udd00-\udfff]/u;

/** "" for an entry of the root. */
export function parentOf(path: string): string {
  return path.slice(0, Math.max(path.lastIndexOf("/"), 0));
}

/**
 * Admits only entries that form a tree: each has a plain relative name, comes once, and lies in a folder that came
 * before it. So none leaves the root by its name, or by way of a link among them.
 */
export class NameChecker {
  readonly #isFolder: Map<string, boolean> = new Map([["", true]]);

  /** Throws `archive.unsafe_entry`. */
  admit({ path, kind }: { path: string; kind: string }): void {
    // Escaped bytes that spell a character would give one entry two names.
    const isRespelled = hasRawBytes(path) && decodeName(encodeName(path)) !== path;
    if (BAD_SPELLING.test(path) || isRespelled) throw unsafeEntry(path, "is not a plain path below the root");
    if (this.#isFolder.has(path)) throw unsafeEntry(path, "it had sent before");
    if (!this.#isFolder.get(parentOf(path))) throw unsafeEntry(path, "is not in one of its folders");
    this.#isFolder.set(path, kind === "directory");
  }
}
