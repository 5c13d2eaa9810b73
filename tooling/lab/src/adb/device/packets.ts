import { framesOf } from "./frames.ts";

const HEADER_BYTES = 24;

/** A message between the server and a device. For a stream, `arg0` is the sender's id of it and `arg1` the receiver's. */
export interface Packet {
  /** Four letters, such as `WRTE`. */
  command: string;
  arg0: number;
  arg1: number;
  data?: Buffer;
}

export function encodePacket({ command, arg0, arg1, data = Buffer.alloc(0) }: Packet, withChecksum: boolean): Buffer {
  const header = Buffer.alloc(HEADER_BYTES, command);
  const checksum = withChecksum ? data.reduce((sum, byte) => sum + byte, 0) : 0;
  const words = [arg0, arg1, data.length, checksum, magicOf(header)];
  for (const [index, word] of words.entries()) header.writeUInt32LE(word, 4 + 4 * index);
  return Buffer.concat([header, data]);
}

/** Throws at a header that is damaged, or announces more than `maxPayload`. */
export async function* packetsOf(source: AsyncIterable<Buffer>, maxPayload: number): AsyncGenerator<Required<Packet>> {
  function dataBytes(header: Buffer): number {
    const length = header.readUInt32LE(12);
    if (header.readUInt32LE(20) !== magicOf(header) || length > maxPayload) throw new Error("Bad packet header.");
    return length;
  }
  for await (const { header, body: data } of framesOf(source, HEADER_BYTES, dataBytes)) {
    const command = header.toString("latin1", 0, 4);
    yield { command, arg0: header.readUInt32LE(4), arg1: header.readUInt32LE(8), data };
  }
}

function magicOf(header: Buffer): number {
  return ~header.readUInt32LE(0) >>> 0;
}
