// envd speaks the Connect protocol. These are its messages in JSON, as the SDK sends and takes them.
import { isRecord } from "@execenv/core/adapter";

const HEADER_BYTES = 5;
const END_OF_STREAM = 0b10;
/** envd sends 32 KiB of output at a time. */
const MAX_MESSAGE_BYTES = 4 * 1024 * 1024;
/** Whole groups of three bytes, and few enough that their text is cheap to collect. */
const ENCODED_AT_ONCE = 48 * 1024;

/** What a process's stream says. A field that is zero or false is left out, and a keep-alive has none of these. */
export interface ProcessEvent {
  start?: { pid: number };
  data?: { stdout?: string; stderr?: string; pty?: string };
  end?: { exitCode?: number; exited?: boolean; status?: string };
}

/** A message of a stream. Only the last can have `error`. */
interface StreamMessage {
  event?: ProcessEvent;
  error?: { code?: string; message?: string };
}

/** A request for a stream: a byte of flags, a length, and the message. */
export function envelope(message: object): Buffer {
  const json = Buffer.from(JSON.stringify(message));
  const header = Buffer.alloc(HEADER_BYTES);
  header.writeUInt32BE(json.length, 1);
  return Buffer.concat([header, json]);
}

/** Input for a process, in pieces. Base64 has nothing to escape, and `JSON.stringify` is slow to find that out. */
export function inputMessage(pid: number, field: "stdin" | "pty", bytes: Buffer): string[] {
  const pieces = Array.from({ length: Math.ceil(bytes.length / ENCODED_AT_ONCE) }, (_, index) =>
    bytes.toString("base64", index * ENCODED_AT_ONCE, (index + 1) * ENCODED_AT_ONCE),
  );
  return [`{"process":{"pid":${pid}},"input":{"${field}":"`, ...pieces, '"}}'];
}

/** The messages of a stream. It reads no further than it is asked to. */
export async function* messagesOf(body: AsyncIterable<Buffer>): AsyncGenerator<StreamMessage> {
  let rest: Buffer = Buffer.alloc(0);
  for await (const chunk of body) {
    rest = rest.length === 0 ? chunk : Buffer.concat([rest, chunk]);
    while (rest.length >= HEADER_BYTES) {
      const end = HEADER_BYTES + rest.readUInt32BE(1);
      if (end > MAX_MESSAGE_BYTES || rest.readUInt8(0) & ~END_OF_STREAM) throw notEnvd();
      if (rest.length < end) break;
      yield checked(parse<StreamMessage>(rest.toString("utf8", HEADER_BYTES, end)));
      rest = rest.subarray(end);
    }
  }
}

export function parse<Message>(json: string): Message {
  try {
    const message: unknown = JSON.parse(json);
    if (isRecord(message)) return message as Message;
  } catch {
    // As for JSON of another kind.
  }
  throw notEnvd();
}

/** `Buffer.from` would take an object with a `length` for that many bytes. */
function checked(message: StreamMessage): StreamMessage {
  const { start, data, end } = message.event ?? {};
  const texts = [data?.stdout, data?.stderr, data?.pty, end?.status];
  const numbers = [start ? start.pid : 0, end?.exitCode ?? 0];
  if (texts.every((text) => typeof (text ?? "") === "string") && numbers.every(Number.isInteger)) return message;
  throw notEnvd();
}

function notEnvd(): Error {
  return new Error("what answers there is not a sandbox");
}
