import { encodeName } from "@execenv/core/adapter";
import { type ArchiveEntry, keptMode, keptSeconds } from "./entry.ts";
import { BLOCK_BYTES, encodeHeader, NAME_BYTES, paddingAfter, TYPES } from "./header.ts";

/** Small entries are gathered up to this size, since each write to a target costs more than a copy. */
const CHUNK_BYTES = 256 * 1024;
const NOTHING = Buffer.alloc(0);
const ZEROS = Buffer.alloc(2 * BLOCK_BYTES);
const LONG_LINK = Buffer.from("././@LongLink");

/**
 * A tar archive that GNU, BusyBox and toybox read alike. Every header is made here, so nothing but the fields of an
 * entry reaches the tar that extracts it, and no set-id bit does.
 */
export async function* writeArchive(
  entries: AsyncIterable<ArchiveEntry> | Iterable<ArchiveEntry>,
): AsyncGenerator<Uint8Array> {
  let parts: Uint8Array[] = [];
  let gathered = 0;
  const add = (part: Uint8Array): void => {
    parts.push(part);
    gathered += part.length;
  };
  const flush = (): Uint8Array => {
    const chunk = Buffer.concat(parts, gathered);
    [parts, gathered] = [[], 0];
    return chunk;
  };

  for await (const entry of entries) {
    for (const part of headersOf(entry)) add(part);
    if (entry.kind === "file") {
      if (entry.content instanceof Uint8Array) add(entry.content);
      else {
        yield flush();
        yield* entry.content;
      }
      add(ZEROS.subarray(0, paddingAfter(entry.size)));
    }
    if (gathered >= CHUNK_BYTES) yield flush();
  }
  add(ZEROS);
  yield flush();
}

function headersOf(entry: ArchiveEntry): Uint8Array[] {
  const name = encodeName(`./${entry.path}`);
  const target = entry.kind === "symlink" ? encodeName(entry.target) : NOTHING;
  const header = encodeHeader({
    type: TYPES[entry.kind],
    name,
    target,
    mode: keptMode(entry.mode),
    size: entry.kind === "file" ? entry.size : 0,
    seconds: keptSeconds(entry.mtimeMs),
  });
  return [...longText(TYPES.longTarget, target), ...longText(TYPES.longName, name), header];
}

/** GNU's way to carry a name or target that has no room for its NUL in a header. */
function longText(type: string, text: Buffer): Uint8Array[] {
  if (text.length < NAME_BYTES) return [];
  const size = text.length + 1;
  const header = encodeHeader({ type, name: LONG_LINK, target: NOTHING, mode: 0, size, seconds: 0 });
  return [header, text, ZEROS.subarray(0, 1 + paddingAfter(size))];
}
