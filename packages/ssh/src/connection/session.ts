import { constants } from "node:os";
import { type Duplex, Readable, Writable } from "node:stream";
import type { TerminalSize } from "@execenv/core";
import type { Channel } from "@execenv/posix";
import type { ClientChannel } from "ssh2";
import { relay } from "./relay.ts";

/** What ssh2 keeps of each direction of a channel. */
interface Direction {
  state: "open" | "eof" | "closing" | "closed";
}

/** Tells the server to close a channel, and discards what still arrives. */
export function closeChannel(channel: ClientChannel): void {
  // Dropbear holds the session until the program has written all it has. Reading grants the window for that.
  while (channel.read() !== null || channel.stderr.read() !== null);
  channel.close();
  // Else ssh2 goes on granting window, and Dropbear hangs up on a message for a channel that it has closed.
  (channel.outgoing as Direction).state = "closed";
  channel.resume();
  channel.stderr.resume();
}

/**
 * A program on the server. It has streams of its own because those of ssh2 cannot be destroyed: they say nothing of a
 * loss while they are paused, and never finish a write that was waiting for window.
 */
export class Session implements Channel {
  readonly stdin: Writable;
  readonly stdout: Readable;
  readonly stderr: Readable;
  readonly exited: Promise<number | undefined>;
  /** Resolves when this side has no more use for the session. */
  readonly abandoned: Promise<void>;
  /** Resolves when the server has let go of the session, which it does only once the program has ended. */
  readonly freed: Promise<void>;
  readonly #channel: ClientChannel;
  #fail: (error: Error) => void = () => {};
  #settle: (status: number | undefined) => void = () => {};
  #abandon: () => void = () => {};

  constructor(channel: ClientChannel, link: Duplex) {
    this.#channel = channel;
    this.stdin = inputOf(channel, link);
    this.stdout = outputOf(channel);
    this.stderr = outputOf(channel.stderr);
    this.exited = new Promise((resolve, reject) => ([this.#settle, this.#fail] = [resolve, reject]));
    this.exited.catch(() => {});
    this.abandoned = new Promise((resolve) => (this.#abandon = resolve));
    this.freed = new Promise((resolve) => channel.once("close", () => resolve()));
    channel.on("error", () => {});
    channel.on("exit", (code: number | null, signal?: string) => this.#settle(code ?? statusOfSignal(signal)));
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

  /** The connection is gone. Output that had arrived in full can still be read. */
  lose(error: Error): void {
    this.#fail(error);
    if ((this.#channel.incoming as Direction).state === "open") {
      this.stdout.destroy();
      this.stderr.destroy();
    }
    this.#finish();
  }

  #finish(): void {
    this.#settle(undefined);
    this.stdin.destroy();
    this.#abandon();
  }
}

function inputOf(channel: ClientChannel, link: Duplex): Writable {
  let finishWrite: ((error?: Error | null) => void) | undefined;
  const finish = (error?: Error | null): void => {
    const done = finishWrite;
    finishWrite = undefined;
    done?.(error);
  };
  const input = new Writable({
    writev(chunks, done) {
      finishWrite = done;
      // One system call for all the packets of this write.
      link.cork();
      for (const [index, { chunk }] of chunks.entries()) {
        channel.write(chunk, index === chunks.length - 1 ? finish : undefined);
      }
      link.uncork();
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

function outputOf(source: Readable): Readable {
  const output = new Readable({ read: () => void source.resume() });
  relay(source, output);
  return output;
}

function statusOfSignal(signal: string | undefined): number | undefined {
  const number = constants.signals[signal as NodeJS.Signals] as number | undefined;
  return number === undefined ? undefined : 128 + number;
}
