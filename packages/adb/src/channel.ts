import { Readable } from "node:stream";
import type { Channel } from "@execenv/posix";
import { AdbShellProtocolProcessImpl, type AdbSocket } from "@yume-chan/adb";
import { withPacketLimit } from "./server/packet-limit.ts";
import { inputOf } from "./shell-input.ts";

interface ChannelHooks {
  /** Gives the error for a stream that ended without an exit status. */
  explain(cause: unknown): Error;
  isNear(): boolean;
  close(): void;
}

/** A channel over a stream of the shell v2 service. A terminal has no size until it is given one. */
export function channelOver(socket: AdbSocket, hasTerminal: boolean, hooks: ChannelHooks): Channel {
  const { stdin, resize, acknowledge } = inputOf(socket, hasTerminal);
  const outputOnly = { ...withPacketLimit(socket), writable: new WritableStream() } as AdbSocket;
  const shell = new AdbShellProtocolProcessImpl(outputOnly);
  // Through a tunnel, these frames would make its far end put off every acknowledgement, and cost a round trip a call.
  function onOutput(): void {
    if (hooks.isNear()) acknowledge();
  }
  const stdout = readableOf(shell.stdout, onOutput);
  const stderr = readableOf(shell.stderr, onOutput);
  const exited = shell.exited.catch((cause: unknown) => Promise.reject(hooks.explain(cause)));
  exited.catch(() => {});
  function close(): void {
    for (const stream of [stdin, stdout, stderr]) stream.destroy();
    hooks.close();
  }
  return { stdin, stdout, stderr, exited, resize, close };
}

/** It ends quietly when the stream is lost, since `exited` gives the reason. */
function readableOf(source: AdbShellProtocolProcessImpl["stdout"], onOutput: () => void): Readable {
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
