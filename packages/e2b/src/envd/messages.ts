// Encodes and decodes envd's messages, which use the Connect protocol with JSON, as in the SDK.
import { parseJsonObject } from "@execenv/core/internal";

const HEADER_BYTES = 5;
const END_OF_STREAM = 0b10;
/** envd sends 32 KiB of output at a time. */
const MAX_MESSAGE_BYTES = 4 * 1024 * 1024;
/** A multiple of three, so that the encoded chunks can be concatenated. Small strings are cheap to garbage-collect. */
const BASE64_CHUNK_BYTES = 48 * 1024;

/** An event in a process's stream. Fields that are zero or false are omitted, and a keep-alive event has no fields. */
export interface ProcessEvent {
  start?: { pid: number };
  data?: { stdout?: string; stderr?: string; pty?: string };
  end?: { exitCode?: number; exited?: boolean; status?: string };
}

/** A message in a response stream. Only the last message can have `error`. */
interface StreamMessage {
  event?: ProcessEvent;
  error?: { code?: string; message?: string };
}

/** Frames a streaming request: one byte of flags, a 32-bit length, and the message. */
export function envelope(message: object): Buffer {
  const json = Buffer.from(JSON.stringify(message));
  const header = Buffer.alloc(HEADER_BYTES);
  header.writeUInt32BE(json.length, 1);
  return Buffer.concat([header, json]);
}

/** Builds a SendInput message in pieces, without the slow `JSON.stringify`: base64 text needs no escaping. */
export function inputMessage(pid: number, field: "stdin" | "pty", bytes: Buffer): string[] {
  const pieces = Array.from({ length: Math.ceil(bytes.length / BASE64_CHUNK_BYTES) }, (_, index) =>
    bytes.toString("base64", index * BASE64_CHUNK_BYTES, (index + 1) * BASE64_CHUNK_BYTES),
  );
  return [`{"process":{"pid":${pid}},"input":{"${field}":"`, ...pieces, '"}}'];
}

/** Decodes the messages of a response stream. It reads from `body` only on demand, which gives back-pressure. */
export async function* messagesOf(body: AsyncIterable<Buffer>): AsyncGenerator<StreamMessage> {
  let rest: Buffer = Buffer.alloc(0);
  for await (const chunk of body) {
    rest = rest.length === 0 ? chunk : Buffer.concat([rest, chunk]);
    while (rest.length >= HEADER_BYTES) {
      const end = HEADER_BYTES + rest.readUInt32BE(1);
      if (end > MAX_MESSAGE_BYTES || rest.readUInt8(0) & ~END_OF_STREAM) throw notEnvd();
      if (rest.length < end) break;
      yield validateMessage(parse<StreamMessage>(rest.toString("utf8", HEADER_BYTES, end)));
      rest = rest.subarray(end);
    }
  }
}

export function parse<Message>(json: string): Message {
  const message = parseJsonObject(json);
  if (!message) throw notEnvd();
  return message as Message;
}

/** Checks the fields' types. Given an object instead of a string, `Buffer.from` would allocate `length` bytes. */
function validateMessage(message: StreamMessage): StreamMessage {
  const { start, data, end } = message.event ?? {};
  const texts = [data?.stdout, data?.stderr, data?.pty, end?.status];
  const numbers = [start ? start.pid : 0, end?.exitCode ?? 0];
  if (texts.every((text) => typeof (text ?? "") === "string") && numbers.every(Number.isInteger)) return message;
  throw notEnvd();
}

function notEnvd(): Error {
  return new Error("the server there is not a sandbox");
}
