import type { AdbSocket } from "@yume-chan/adb";

export const HEADER_BYTES: number = 5;
/** adbd sends at most 1 MiB at a time. */
const MAX_PACKET_BYTES = 4 * 1024 * 1024;

/**
 * Makes a shell service's stream fail on an oversized packet. A packet is a type byte, a 32-bit length and the payload,
 * and the client library would buffer the whole payload, however large the length.
 */
export function withPacketLimit(socket: AdbSocket): AdbSocket {
  const header = Buffer.alloc(HEADER_BYTES);
  let filled = 0;
  let remaining = 0;
  const limit = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, output) {
      let at = remaining;
      while (at < chunk.length) {
        header[filled++] = chunk[at++] as number;
        if (filled < HEADER_BYTES) continue;
        const length = header.readUInt32LE(1);
        if (length > MAX_PACKET_BYTES) throw new Error("it sent something other than a shell's output");
        [filled, at] = [0, at + length];
      }
      remaining = at - chunk.length;
      output.enqueue(chunk);
    },
  });
  // The cast is safe: the library declares its own Web stream types, but uses Node's classes at run time.
  return { ...socket, readable: (socket.readable as ReadableStream<Uint8Array>).pipeThrough(limit) } as AdbSocket;
}
