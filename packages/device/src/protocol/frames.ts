import { protocolError } from "../errors.ts";

export const MAX_DATA_BYTES: number = 128 * 1024;
const HEADER_BYTES = 7;
export const MAX_FRAME_BYTES: number = HEADER_BYTES + 1 + MAX_DATA_BYTES;

// The index of a name in these lists is its number in the encoded frame.
const TYPES = ["greeting", "goodbye", "open", "data", "credit", "end", "cancel", "close"] as const;
const CHANNELS = ["bytes", "stderr", "piece", "value"] as const;

/** The kind of data in a frame. A JSON value that needs several frames is sent as `piece`s and a final `value`. */
export type Channel = (typeof CHANNELS)[number];

/** The content of one `data` frame. */
export interface Part {
  channel: Channel;
  bytes: Uint8Array;
}

/** One binary WebSocket message. `call` is the call's id, which is 0 in a greeting or a goodbye and nowhere else. */
export type Frame = { call: number } & (
  | { type: "greeting" | "goodbye" | "open" | "close"; value: unknown }
  | ({ type: "data" } & Part)
  | { type: "credit"; amount: number }
  | { type: "end" | "cancel" }
);

/** Copies the frame's bytes, so the caller may reuse its buffer. */
export function encodeFrame(frame: Frame): Buffer {
  const header = Buffer.allocUnsafe(HEADER_BYTES);
  header[0] = TYPES.indexOf(frame.type);
  header.writeUIntBE(frame.call, 1, HEADER_BYTES - 1);
  return Buffer.concat([header, ...payloadOf(frame)]);
}

/** Throws `device.protocol_error` for any malformed message. */
export function decodeFrame(message: Buffer): Frame {
  if (message.length < HEADER_BYTES || message.length > MAX_FRAME_BYTES) {
    throw protocolError(`a frame of ${message.length} bytes`);
  }
  const type = TYPES[message.readUInt8(0)];
  const call = message.readUIntBE(1, HEADER_BYTES - 1);
  const payload = message.subarray(HEADER_BYTES);
  if (!type) throw protocolError(`a frame of the unknown type ${message[0]}`);
  if ((call === 0) !== (type === "greeting" || type === "goodbye")) throw protocolError(`"${type}" for call ${call}`);

  if (type === "data") {
    const channel = CHANNELS[payload[0] ?? -1];
    if (channel) return { type, call, channel, bytes: payload.subarray(1) };
  } else if (type === "credit") {
    if (payload.length === 4) return { type, call, amount: payload.readUInt32BE() };
  } else if (type === "end" || type === "cancel") {
    if (payload.length === 0) return { type, call };
  } else return { type, call, value: payload.length === 0 ? undefined : decodeJson(payload) };
  throw protocolError(`a malformed "${type}" frame`);
}

export function decodeJson(bytes: Buffer): unknown {
  try {
    return JSON.parse(bytes.toString());
  } catch {
    throw protocolError("text that is not JSON");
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
