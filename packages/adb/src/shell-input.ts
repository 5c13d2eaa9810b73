import { Writable } from "node:stream";
import { callbackify } from "node:util";
import type { TerminalSize } from "@execenv/core";
import { AdbShellProtocolId, type AdbSocket } from "@yume-chan/adb";
import { HEADER_BYTES } from "./server/packet-limit.ts";

/** Bounds what each side holds of one frame. */
const MAX_FRAME_BYTES = 256 * 1024;
/** Up to this size, a copy costs less than a second system call. */
const JOINED_BYTES = 16 * 1024;
const NOTHING = new Uint8Array();

interface ShellInput {
  stdin: Writable;
  resize: (size: TerminalSize) => Promise<void>;
  /**
   * Call it on each piece of output. The adb server leaves Nagle's algorithm on, so it holds the next piece until we
   * have acknowledged this one, which TCP puts off for 40 ms unless it has something to send. So it gets an empty frame.
   */
  acknowledge: () => void;
}

/** The frames that go to a shell. The client library would copy each twice, which is most of an upload's work. */
export function inputOf(socket: AdbSocket, hasTerminal: boolean): ShellInput {
  const writer = socket.writable.getWriter();
  let due: NodeJS.Immediate | undefined;

  async function sendFrame(kind: AdbShellProtocolId, data: Uint8Array): Promise<void> {
    const header = Buffer.alloc(HEADER_BYTES, kind);
    header.writeUInt32LE(data.length, 1);
    const parts = data.length <= JOINED_BYTES ? [Buffer.concat([header, data])] : [header, data];
    await Promise.all(parts.map((part) => writer.write(part)));
  }
  async function send(writes: { chunk: Buffer }[]): Promise<void> {
    clearImmediate(due);
    due = undefined;
    const chunks = writes.map(({ chunk }) => chunk);
    const size = chunks.reduce((sum, { length }) => sum + length, 0);
    // One frame for all that has gathered, since each waits for the device to take the one before.
    for (const bytes of chunks.length > 1 && size <= MAX_FRAME_BYTES ? [Buffer.concat(chunks)] : chunks) {
      for (let start = 0; start < bytes.length; start += MAX_FRAME_BYTES) {
        await sendFrame(AdbShellProtocolId.Stdin, bytes.subarray(start, start + MAX_FRAME_BYTES));
      }
    }
  }
  async function end(): Promise<void> {
    if (!hasTerminal) await sendFrame(AdbShellProtocolId.CloseStdin, NOTHING);
  }
  function sendNothing(): void {
    due = undefined;
    const isIdle = (writer.desiredSize ?? 0) > 0;
    if (stdin.writable && isIdle) sendFrame(AdbShellProtocolId.Stdin, NOTHING).catch(() => {});
  }

  const stdin = new Writable({ writev: callbackify(send), final: callbackify(end) });
  return {
    stdin,
    resize: ({ cols, rows }) => sendFrame(AdbShellProtocolId.WindowSizeChange, Buffer.from(`${rows}x${cols},0x0\0`)),
    acknowledge: () => void (due ??= setImmediate(sendNothing)),
  };
}
