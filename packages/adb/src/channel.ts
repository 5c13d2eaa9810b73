import { Readable } from "node:stream";
import type { Channel } from "@execenv/posix";
import { AdbShellProtocolProcessImpl, type AdbSocket } from "@yume-chan/adb";
import { withPacketLimit } from "./server/packet-limit.ts";
import { createShellInput } from "./shell-input.ts";

interface ChannelHooks {
  /** Builds the error for a stream that ended without an exit status. */
  toLossError(cause: unknown): Error;
  isLowLatency(): boolean;
  close(): void;
}

/** Wraps a stream of adb's shell v2 service as a channel. A terminal has no size until `resize` is called. */
export function createChannel(socket: AdbSocket, hasTerminal: boolean, hooks: ChannelHooks): Channel {
  const { stdin, resize, acknowledge } = createShellInput(socket, hasTerminal);
  const outputOnly = { ...withPacketLimit(socket), writable: new WritableStream() } as AdbSocket;
  const shell = new AdbShellProtocolProcessImpl(outputOnly);
  // Do not call `acknowledge` for a distant server. Its empty frames would make the far end of a tunnel delay
  // all its TCP acknowledgements, which costs an extra round trip for each call.
  function onOutput(): void {
    if (hooks.isLowLatency()) acknowledge();
  }
  const stdout = toNodeReadable(shell.stdout, onOutput);
  const stderr = toNodeReadable(shell.stderr, onOutput);
  const exited = shell.exited.catch((cause: unknown) => Promise.reject(hooks.toLossError(cause)));
  exited.catch(() => {});
  function close(): void {
    for (const stream of [stdin, stdout, stderr]) stream.destroy();
    hooks.close();
  }
  return { stdin, stdout, stderr, exited, resize, close };
}

/** If the connection is lost, the stream ends without an error, because the channel's `exited` reports the reason. */
function toNodeReadable(source: AdbShellProtocolProcessImpl["stdout"], onOutput: () => void): Readable {
  const reader = source.getReader();
  return new Readable({
    read() {
      reader.read().then(
        ({ value }) => {
          onOutput();
          return this.push(value ?? null);
        },
        () => this.push(null),
      );
    },
    destroy(error, done) {
      reader.cancel().catch(() => {});
      done(error);
    },
  });
}
