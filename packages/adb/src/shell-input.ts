import { Writable } from "node:stream";
import { callbackify } from "node:util";
import type { TerminalSize } from "@execenv/core";
import { AdbShellProtocolId, type AdbSocket } from "@yume-chan/adb";
import { HEADER_BYTES } from "./server/packet-limit.ts";

/** Limits the memory that the client and the device need for one frame. */
const MAX_FRAME_BYTES = 256 * 1024;
/** Up to this size, copying the header and payload into one buffer is cheaper than a second system call. */
const MAX_CONCAT_BYTES = 16 * 1024;
const EMPTY = new Uint8Array();

interface ShellInput {
  stdin: Writable;
  resize: (size: TerminalSize) => Promise<void>;
  /**
   * Call it for each chunk of output. It sends an empty frame, which carries a TCP acknowledgement at once. Otherwise
   * TCP would delay the acknowledgement by 40 ms, and the adb server, which leaves Nagle's algorithm on, would hold
   * back the next chunk for that long.
   */
  acknowledge: () => void;
}

/** Encodes a shell's input frames. The client library's encoder copies each frame twice, which slows uploads. */
export function createShellInput(socket: AdbSocket, hasTerminal: boolean): ShellInput {
  const writer = socket.writable.getWriter();
  let pendingEmptyFrame: NodeJS.Immediate | undefined;

  async function sendFrame(kind: AdbShellProtocolId, data: Uint8Array): Promise<void> {
    const header = Buffer.alloc(HEADER_BYTES, kind);
    header.writeUInt32LE(data.length, 1);
    const parts = data.length <= MAX_CONCAT_BYTES ? [Buffer.concat([header, data])] : [header, data];
    await Promise.all(parts.map((part) => writer.write(part)));
  }
  async function send(writes: { chunk: Buffer }[]): Promise<void> {
    clearImmediate(pendingEmptyFrame);
    pendingEmptyFrame = undefined;
    const chunks = writes.map(({ chunk }) => chunk);
    const size = chunks.reduce((sum, { length }) => sum + length, 0);
    // Join the buffered writes into one frame, because each frame waits until the device has received the previous one.
    for (const bytes of chunks.length > 1 && size <= MAX_FRAME_BYTES ? [Buffer.concat(chunks)] : chunks) {
      for (let start = 0; start < bytes.length; start += MAX_FRAME_BYTES) {
        await sendFrame(AdbShellProtocolId.Stdin, bytes.subarray(start, start + MAX_FRAME_BYTES));
      }
    }
  }
  async function end(): Promise<void> {
    if (!hasTerminal) await sendFrame(AdbShellProtocolId.CloseStdin, EMPTY);
  }
  function sendEmptyFrame(): void {
    pendingEmptyFrame = undefined;
    const isIdle = (writer.desiredSize ?? 0) > 0;
    if (stdin.writable && isIdle) sendFrame(AdbShellProtocolId.Stdin, EMPTY).catch(() => {});
  }

  const stdin = new Writable({ writev: callbackify(send), final: callbackify(end) });
  return {
    stdin,
    resize: ({ cols, rows }) => sendFrame(AdbShellProtocolId.WindowSizeChange, Buffer.from(`${rows}x${cols},0x0\0`)),
    acknowledge: () => void (pendingEmptyFrame ??= setImmediate(sendEmptyFrame)),
  };
}
