import type { Rule } from "@execenv/core/adapter";
import { protocolError } from "../errors.ts";
import { parse } from "../rules.ts";
import type { Call, OutgoingCall } from "./call.ts";
import { decodeJson, type Part } from "./frames.ts";
import { creditCost } from "./receive-queue.ts";

/** Large enough for the longest allowed shell text, even if JSON escapes every character. */
export const MAX_VALUE_BYTES: number = 32 * 1024 * 1024;
/** A margin for the per-frame overhead that `creditCost` adds to a value of the maximum size. */
const OVERHEAD_MARGIN_BYTES = 64 * 1024;

export function sendValue(call: Call, value: unknown): Promise<void> {
  return call.send("value", Buffer.from(JSON.stringify(value ?? null)));
}

/** Reads and validates the next JSON value. `first` is its first part, if the caller has already read that. */
export async function readValue<T>(call: Call, rule: Rule<T>, first?: Part): Promise<T> {
  const pieces: Uint8Array[] = [];
  let size = 0;
  for (let part = first ?? (await call.read()); ; part = await call.read()) {
    if (part?.channel !== "piece" && part?.channel !== "value") throw protocolError("no value where one was due");
    if ((size += creditCost(part.bytes)) > MAX_VALUE_BYTES + OVERHEAD_MARGIN_BYTES)
      throw protocolError("a value of over 32 MiB");
    pieces.push(part.bytes);
    if (part.channel === "value") return parse(decodeJson(Buffer.concat(pieces)), rule);
  }
}

/** Waits for the value by which the callee reports that a stream is open. Its content is ignored. */
export async function awaitOpened(call: OutgoingCall): Promise<void> {
  try {
    await readValue(call, () => undefined);
  } catch (thrown) {
    call.abandon();
    throw thrown;
  }
}

/** Reads the next chunk of bytes, or `undefined` at the end of the stream. */
export async function readBytes(call: Call): Promise<Uint8Array | undefined> {
  const part = await call.read();
  if (part && part.channel !== "bytes") throw protocolError("a value where bytes were due");
  return part?.bytes;
}

/** Reads exactly `size` bytes, which must end at a frame boundary. */
export async function readExactly(call: Call, size: number): Promise<Uint8Array> {
  const whole = new Uint8Array(size);
  for (let filled = 0; filled < size; ) {
    const bytes = await readBytes(call);
    if (!bytes || filled + bytes.length > size) throw protocolError("another number of bytes than it announced");
    whole.set(bytes, filled);
    filled += bytes.length;
  }
  return whole;
}

/** Sends bytes for `readExactly`, checking the abort signal after every MiB. */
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
