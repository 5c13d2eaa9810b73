import { violation } from "../errors.ts";

export const MAX_DATA_BYTES: number = 128 * 1024;
const HEADER_BYTES = 7;
export const MAX_FRAME_BYTES: number = HEADER_BYTES + 1 + MAX_DATA_BYTES;

// A name's place in its list is its number on the wire.
const TYPES = ["greeting", "goodbye", "open", "data", "credit", "end", "cancel", "close"] as const;
const CHANNELS = ["bytes", "stderr", "piece", "value"] as const;

/** A JSON value that is too long for one frame goes as some `piece`s and a last `value`. */
export type Channel = (typeof CHANNELS)[number];

/** What one `data` frame carries. */
export interface Part {
  channel: Channel;
  bytes: Uint8Array;
}

/** One binary WebSocket message. `call` is 0 in a greeting and a goodbye, and only there. */
export type Frame = { call: number } & (
  | { type: "greeting" | "goodbye" | "open" | "close"; value: unknown }
  | ({ type: "data" } & Part)
  | { type: "credit"; amount: number }
  | { type: "end" | "cancel" }
);

/** It copies the bytes, so their owner may reuse them. */
export function encodeFrame(frame: Frame): Buffer {
  const header = Buffer.allocUnsafe(HEADER_BYTES);
  header[0] = TYPES.indexOf(frame.type);
  header.writeUIntBE(frame.call, 1, HEADER_BYTES - 1);
  return Buffer.concat([header, ...payloadOf(frame)]);
}

/** Throws `device.protocol_error`, and nothing else. */
export function decodeFrame(message: Buffer): Frame {
  if (message.length < HEADER_BYTES || message.length > MAX_FRAME_BYTES) {
    throw violation(`a frame of ${message.length} bytes`);
  }
  const type = TYPES[message.readUInt8(0)];
  const call = message.readUIntBE(1, HEADER_BYTES - 1);
  const payload = message.subarray(HEADER_BYTES);
  if (!type) throw violation(`a frame of the unknown type ${message[0]}`);
  if ((call === 0) !== (type === "greeting" || type === "goodbye")) throw violation(`"${type}" for call ${call}`);

  if (type === "data") {
    const channel = CHANNELS[payload[0] ?? -1];
    if (channel) return { type, call, channel, bytes: payload.subarray(1) };
  } else if (type === "credit") {
    if (payload.length === 4) return { type, call, amount: payload.readUInt32BE() };
  } else if (type === "end" || type === "cancel") {
    if (payload.length === 0) return { type, call };
  } else return { type, call, value: payload.length === 0 ? undefined : decodeJson(payload) };
  throw violation(`a malformed "${type}" frame`);
}

export function decodeJson(bytes: Buffer): unknown {
  try {
    return JSON.parse(bytes.toString());
  } catch {
    throw violation("text that is not JSON");
  }
}

function payloadOf(frame: Frame): Uint8Array[] {
  if (frame.type === "data") return [Buffer.of(CHANNELS.indexOf(frame.channel)), frame.bytes];
  if (frame.type === "credit") {
    const amount = Buffer.allocUnsafe(4);
    amount.writeUInt32BE(frame.amount);
    return [amount];
  }
  return "value" in frame && frame.value !== undefined ? [Buffer.from(JSON.stringify(frame.value))] : [];
}
