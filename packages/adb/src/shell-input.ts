import { Writable } from "node:stream";
import { callbackify } from "node:util";
import type { AdbShellProtocolProcess } from "@yume-chan/adb";

/** Bounds what each side holds of one frame. */
const MAX_FRAME_BYTES = 256 * 1024;
const NOTHING = new Uint8Array();

interface ShellInput {
  stdin: Writable;
  /**
   * Call it on each piece of output. The adb server leaves Nagle's algorithm on, so it holds the next piece until we
   * have acknowledged this one, which TCP puts off for 40 ms unless it has something to send. So it gets an empty frame.
   */
  acknowledge: () => void;
}

export function inputOf(shell: Pick<AdbShellProtocolProcess, "stdin">): ShellInput {
  const writer = shell.stdin.getWriter();
  let due: NodeJS.Immediate | undefined;

  async function send(writes: { chunk: Buffer }[]): Promise<void> {
    clearImmediate(due);
    due = undefined;
    const [only, another] = writes;
    // One frame for all that has gathered, since each waits for the device to take the one before.
    const bytes = only && !another ? only.chunk : Buffer.concat(writes.map(({ chunk }) => chunk));
    for (let start = 0; start < bytes.length; start += MAX_FRAME_BYTES) {
      await writer.write(bytes.subarray(start, start + MAX_FRAME_BYTES));
    }
  }
  function sendNothing(): void {
    due = undefined;
    const isIdle = (writer.desiredSize ?? 0) > 0;
    if (stdin.writable && isIdle) writer.write(NOTHING).catch(() => {});
  }

  const stdin = new Writable({ writev: callbackify(send), final: callbackify(() => writer.close()) });
  return { stdin, acknowledge: () => void (due ??= setImmediate(sendNothing)) };
}
