import { createHash } from "node:crypto";
import { decodeName } from "@execenv/core/adapter";
import type { Listed } from "./listed.ts";
import type { Place } from "./place.ts";
import { readEntries } from "./read-entries.ts";
import { asArgument, runOver } from "./tool.ts";

/** Each sha256sum prints these in its own way. */
const ESCAPED = /[\n\r\\]/;
const DIGEST_LINE = /^([0-9a-f]{64}) {2}\.\/(.+)$/s;
/** A digest, two spaces, `./` and a newline. */
const LINE_OVERHEAD = 69;

/** By path, a link's target or a file's SHA-256. What cannot be read has none. */
export async function fingerprintsOf(
  place: Place,
  entries: readonly Listed[],
  signal: AbortSignal,
): Promise<Map<string, string>> {
  const plainFiles = entries.filter(({ kind, path }) => kind === "file" && !ESCAPED.test(path));
  const prints = place.tar && plainFiles.length > 0 ? await hashOnTarget(place, plainFiles, signal) : new Map();
  const rest = entries.filter(({ path }) => !prints.has(path));
  for await (const entry of readEntries(place, rest, { signal, skip: () => {} })) {
    prints.set(entry.path, entry.kind === "symlink" ? entry.target : await hashOf(entry.content));
  }
  return prints;
}

/** Empty where there is no sha256sum. */
async function hashOnTarget(place: Place, files: readonly Listed[], signal: AbortSignal): Promise<Map<string, string>> {
  let bytesLeft = files.reduce((sum, { path }) => sum + LINE_OVERHEAD + 3 * path.length, 0);
  const chunks: Uint8Array[] = [];
  for await (const chunk of runOver(place, ["sha256sum"], files.map(asArgument), signal).output()) {
    bytesLeft -= chunk.length;
    if (bytesLeft < 0) return new Map();
    chunks.push(chunk);
  }
  const digests = new Map<string, string>();
  for (const line of decodeName(Buffer.concat(chunks)).split("\n")) {
    const [, digest, path] = DIGEST_LINE.exec(line) ?? [];
    if (digest && path) digests.set(path, digest);
  }
  return digests;
}

async function hashOf(content: Uint8Array | AsyncIterable<Uint8Array>): Promise<string> {
  const hash = createHash("sha256");
  for await (const chunk of content instanceof Uint8Array ? [content] : content) hash.update(chunk);
  return hash.digest("hex");
}
