import type { Rule } from "@execenv/core/adapter";
import { violation } from "../errors.ts";
import { parse } from "../rules.ts";
import type { Call } from "./call.ts";
import { decodeJson, type Part } from "./frames.ts";
import { costOf } from "./inbox.ts";

/** Room for the longest shell text, even if every character of it is escaped. */
export const MAX_VALUE_BYTES: number = 32 * 1024 * 1024;
/** For what the frames of such a value cost beside their bytes. */
const SPARE_BYTES = 64 * 1024;

export function sendValue(call: Call, value: unknown): Promise<void> {
  return call.send("value", Buffer.from(JSON.stringify(value ?? null)));
}

/** The next value. `first` is its first part, if that has been read already. */
export async function readValue<T>(call: Call, rule: Rule, first?: Part): Promise<T> {
  const pieces: Uint8Array[] = [];
  let size = 0;
  for (let part = first ?? (await call.read()); ; part = await call.read()) {
    if (part?.channel !== "piece" && part?.channel !== "value") throw violation("no value where one was due");
    if ((size += costOf(part.bytes)) > MAX_VALUE_BYTES + SPARE_BYTES) throw violation("a value of over 32 MiB");
    pieces.push(part.bytes);
    if (part.channel === "value") return parse(decodeJson(Buffer.concat(pieces)), rule);
  }
}

/** The next bytes, or nothing at the end. */
export async function readBytes(call: Call): Promise<Uint8Array | undefined> {
  const part = await call.read();
  if (part && part.channel !== "bytes") throw violation("a value where bytes were due");
  return part?.bytes;
}

/** The next `size` bytes, which end with a frame. */
export async function readExactly(call: Call, size: number): Promise<Uint8Array> {
  const whole = new Uint8Array(size);
  for (let filled = 0; filled < size; ) {
    const bytes = await readBytes(call);
    if (!bytes || filled + bytes.length > size) throw violation("another number of bytes than it announced");
    whole.set(bytes, filled);
    filled += bytes.length;
  }
  return whole;
}

/** The other side of `readExactly`. */
export async function sendExactly(call: Call, bytes: Uint8Array, abortSignal: AbortSignal): Promise<void> {
  const step = 1024 * 1024;
  for (let start = 0; start < bytes.length; start += step) {
    abortSignal.throwIfAborted();
    await call.send("bytes", bytes.subarray(start, start + step));
  }
}

export async function* chunksOf(call: Call): AsyncGenerator<Uint8Array> {
  for (let bytes = await readBytes(call); bytes; bytes = await readBytes(call)) yield bytes;
}
