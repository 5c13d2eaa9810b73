import { constants } from "node:os";
import { type Duplex, Readable, Writable } from "node:stream";
import type { TerminalSize } from "@execenv/core";
import { type Deferred, deferred } from "@execenv/core/internal";
import type { Channel } from "@execenv/posix";
import type { ClientChannel } from "ssh2";
import { relay } from "./streams.ts";

/** ssh2's internal state for one direction of a channel. */
interface ChannelDirection {
  state: "open" | "eof" | "closing" | "closed";
}

/** Tells the server to close a channel, and discards what still arrives. */
export function closeChannel(channel: ClientChannel): void {
  // Dropbear keeps the channel open until the program's output has been sent. Reading enlarges the window for that.
  while (channel.read() !== null || channel.stderr.read() !== null);
  channel.close();
  // Stop ssh2 from sending more window adjustments: Dropbear disconnects on a message for a channel that it has closed.
  (channel.outgoing as ChannelDirection).state = "closed";
  channel.resume();
  channel.stderr.resume();
}

/**
 * An SSH channel that runs a program on the server. It wraps ssh2's streams because they cannot be destroyed: while
 * paused they do not report a lost connection, and they never complete a write that is waiting for window space.
 */
export class ExecChannel implements Channel {
  readonly stdin: Writable;
  readonly stdout: Readable;
  readonly stderr: Readable;
  readonly exited: Promise<number | undefined>;
  /** Resolves when the client is done with the channel: it was closed from either side, or the connection was lost. */
  readonly released: Promise<void>;
  /** Resolves when the server closes the channel, which it does only after the program has exited. */
  readonly closedByServer: Promise<void>;
  readonly #channel: ClientChannel;
  readonly #exit: Deferred<number | undefined> = deferred();
  readonly #release: Deferred<void> = deferred();

  constructor(channel: ClientChannel, socket: Duplex) {
    this.#channel = channel;
    this.stdin = createInput(channel, socket);
    this.stdout = createOutput(channel);
    this.stderr = createOutput(channel.stderr);
    this.exited = this.#exit.promise;
    this.released = this.#release.promise;
    this.closedByServer = new Promise((resolve) => channel.once("close", () => resolve()));
    channel.on("error", () => {});
    channel.on("exit", (code: number | null, signal?: string) => this.#exit.resolve(code ?? exitCodeForSignal(signal)));
    channel.once("close", () => this.#finish());
  }

  resize({ cols, rows }: TerminalSize): void {
    this.#channel.setWindow(rows, cols, 0, 0);
  }

  close(): void {
    this.stdout.destroy();
    this.stderr.destroy();
    closeChannel(this.#channel);
    this.#finish();
  }

  /** Rejects `exited`. If the server had already sent the end of the output, the output stays readable. */
  onConnectionLost(error: Error): void {
    this.#exit.reject(error);
    if ((this.#channel.incoming as ChannelDirection).state === "open") {
      this.stdout.destroy();
      this.stderr.destroy();
    }
    this.#finish();
  }

  #finish(): void {
    this.#exit.resolve(undefined);
    this.stdin.destroy();
    this.#release.resolve();
  }
}

function createInput(channel: ClientChannel, socket: Duplex): Writable {
  let finishWrite: ((error?: Error | null) => void) | undefined;
  const finish = (error?: Error | null): void => {
    const done = finishWrite;
    finishWrite = undefined;
    done?.(error);
  };
  const input = new Writable({
    writev(chunks, done) {
      finishWrite = done;
      // Send all the packets of this write in one system call.
      socket.cork();
      for (const [index, { chunk }] of chunks.entries()) {
        channel.write(chunk, index === chunks.length - 1 ? finish : undefined);
      }
      socket.uncork();
    },
    final(done) {
      channel.end();
      done();
    },
    destroy(error, done) {
      finish(error ?? new Error("The SSH channel closed before its input was sent."));
      done(error);
    },
  });
  return input.on("error", () => {});
}

function createOutput(source: Readable): Readable {
  const output = new Readable({ read: () => void source.resume() });
  relay(source, output);
  return output;
}

function exitCodeForSignal(signal: string | undefined): number | undefined {
  const number = constants.signals[signal as NodeJS.Signals] as number | undefined;
  return number === undefined ? undefined : 128 + number;
}
