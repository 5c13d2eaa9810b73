import { Readable } from "node:stream";
import type { Channel } from "@execenv/posix";
import { AdbShellProtocolProcessImpl, AdbShellProtocolPtyProcess, type AdbSocket } from "@yume-chan/adb";
import { withPacketLimit } from "./server/packet-limit.ts";
import { inputOf } from "./shell-input.ts";

interface ChannelHooks {
  /** Gives the error for a stream that ended without an exit status. */
  explain(cause: unknown): Error;
  isNear(): boolean;
  close(): void;
}

/** A channel over a stream of the shell v2 service. */
export function channelOver(socket: AdbSocket, hooks: ChannelHooks): Channel {
  return toChannel(new AdbShellProtocolProcessImpl(withPacketLimit(socket)), hooks);
}

/** The same for a shell with a terminal, which has no size until it is given one. */
export function terminalOver(socket: AdbSocket, hooks: ChannelHooks): Channel {
  const shell = new AdbShellProtocolPtyProcess(withPacketLimit(socket));
  return {
    ...toChannel({ stdin: shell.input, stdout: shell.output, exited: shell.exited }, hooks),
    resize: ({ cols, rows }) =>
      shell.resize(rows, cols).catch((cause: unknown) => Promise.reject(hooks.explain(cause))),
  };
}

type Shell = Pick<AdbShellProtocolProcessImpl, "stdin" | "stdout" | "exited"> & {
  stderr?: AdbShellProtocolProcessImpl["stderr"];
};

function toChannel(shell: Shell, hooks: ChannelHooks): Channel {
  const { stdin, acknowledge } = inputOf(shell);
  // Through a tunnel, these frames would make its far end put off every acknowledgement, and cost a round trip a call.
  function onOutput(): void {
    if (hooks.isNear()) acknowledge();
  }
  const stdout = readableOf(shell.stdout, onOutput);
  const stderr = shell.stderr ? readableOf(shell.stderr, onOutput) : Readable.from([]);
  const exited = shell.exited.catch((cause: unknown) => Promise.reject(hooks.explain(cause)));
  exited.catch(() => {});
  function close(): void {
    for (const stream of [stdin, stdout, stderr]) stream.destroy();
    hooks.close();
  }
  return { stdin, stdout, stderr, exited, close };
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
