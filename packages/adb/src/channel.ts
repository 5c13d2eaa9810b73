import { Readable, Writable } from "node:stream";
import { callbackify } from "node:util";
import type { Channel } from "@execenv/posix";
import { AdbShellProtocolProcessImpl, type AdbSocket } from "@yume-chan/adb";

/** Bounds what each side holds of one frame. */
const MAX_FRAME_BYTES = 256 * 1024;

export interface ChannelHooks {
  /** Gives the error for a stream that ended without an exit status. */
  explain(cause: unknown): Error;
  close(): void;
}

/** A channel over a stream of the shell v2 service. */
export function channelOver(socket: AdbSocket, hooks: ChannelHooks): Channel {
  const shell = new AdbShellProtocolProcessImpl(socket);
  const writer = shell.stdin.getWriter();
  async function send(bytes: Buffer): Promise<void> {
    for (let start = 0; start < bytes.length; start += MAX_FRAME_BYTES) {
      await writer.write(bytes.subarray(start, start + MAX_FRAME_BYTES));
    }
  }
  const stdin = new Writable({
    // One frame for all that has gathered, since each waits for the device to acknowledge the one before.
    writev: callbackify((writes: { chunk: Buffer }[]) => send(joined(writes))),
    final: callbackify(() => writer.close()),
  });
  const [stdout, stderr] = [readableOf(shell.stdout), readableOf(shell.stderr)];
  const exited = shell.exited.catch((cause: unknown) => Promise.reject(hooks.explain(cause)));
  exited.catch(() => {});
  function close(): void {
    for (const stream of [stdin, stdout, stderr]) stream.destroy();
    hooks.close();
  }
  return { stdin, stdout, stderr, exited, close };
}

function joined(writes: { chunk: Buffer }[]): Buffer {
  const [only, another] = writes;
  return only && !another ? only.chunk : Buffer.concat(writes.map(({ chunk }) => chunk));
}

/** It ends quietly when the stream is lost, since `exited` gives the reason. */
function readableOf(source: AdbShellProtocolProcessImpl["stdout"]): Readable {
  const reader = source.getReader();
  return new Readable({
    read() {
      reader.read().then(
        ({ value }) => this.push(value ?? null),
        () => this.push(null),
      );
    },
    destroy(error, done) {
      reader.cancel().catch(() => {});
      done(error);
    },
  });
}
