import { Duplex } from "node:stream";
import { callbackify } from "node:util";
import { type CommandBackend, failure, type StartedCommand } from "@execenv/core/adapter";
import type { RelayProgram } from "./relay-programs.ts";

const MAX_SAID_LENGTH = 500;
const BUFFERED_BYTES = 256 * 1024;
/** Where the client's end cannot be passed on, a server that is silent for so long after it is taken to be done. */
const SILENCE_AFTER_END_MS = 10_000;

type Done = (error?: Error | null) => void;

/** A connection to the target's loopback, as the stdin and stdout of a command. */
export class RelayedConnection extends Duplex {
  readonly #passesEnd: boolean;
  #command: StartedCommand | undefined;
  #said: string = "";
  #received: number = 0;
  /** Set once the relay has said how much the server sent in all. */
  #total: number | undefined;
  #silence: NodeJS.Timeout | undefined;

  static async open(
    commands: CommandBackend,
    program: RelayProgram,
    port: number,
    abortSignal: AbortSignal,
  ): Promise<Duplex> {
    const connection = new RelayedConnection(program.passesEnd);
    const request = { command: program.argv(port), cwd: "/", env: { LC_ALL: "C" }, mergeStderr: false };
    const command = await commands.start(
      { ...request, stdin: "pipe", streaming: true, abortSignal },
      {
        output: (stream, data) => (stream === "stdout" ? connection.#receive(data) : connection.#hear(data)),
        exited() {},
      },
    );
    connection.#command = command;
    command.finished.then(
      ({ exitCode }) => connection.#finish(exitCode),
      (error: unknown) => connection.destroy(error as Error),
    );
    return connection;
  }

  private constructor(passesEnd: boolean) {
    super({ highWaterMark: BUFFERED_BYTES });
    this.#passesEnd = passesEnd;
  }

  override _read(): void {
    this.#command?.setPaused(false);
  }

  override _write(data: Buffer, _encoding: string, done: Done): void {
    callbackify(async () => this.#command?.write(data))(done);
  }

  override _final(done: Done): void {
    if (!this.#passesEnd) this.#silence = setTimeout(() => this.#giveUpOnServer(), SILENCE_AFTER_END_MS);
    callbackify(async () => this.#command?.closeStdin())(done);
  }

  /** After both directions have ended, the relay still has the last of the input to pass on, and ends by itself. */
  override _destroy(error: Error | null, done: Done): void {
    clearTimeout(this.#silence);
    const command = this.#command;
    this.#command = undefined;
    command?.setPaused(false);
    if (!(this.readableEnded && this.writableFinished)) command?.signal("KILL").catch(() => command.abandon());
    done(error);
  }

  #receive(data: Uint8Array): void {
    if (this.destroyed) return;
    this.#received += data.length;
    this.#silence?.refresh();
    if (!this.push(data)) this.#command?.setPaused(true);
    if (this.#received === this.#total) this.push(null);
  }

  #hear(data: Uint8Array): void {
    this.#said = (this.#said + Buffer.from(data).toString()).slice(-MAX_SAID_LENGTH);
    const total = /^end (\d+)\n/m.exec(this.#said)?.[1];
    if (total === undefined) return;
    this.#total = Number(total);
    if (this.#received === this.#total) this.push(null);
  }

  #giveUpOnServer(): void {
    if (this.readableLength > 0) this.#silence?.refresh();
    else this.destroy();
  }

  #finish(exitCode: number): void {
    this.#command = undefined;
    if (exitCode !== 0) {
      this.destroy(failure("connect_failed", this.#said.trim() || `its relay ended with exit code ${exitCode}`));
    } else if (this.readableEnded) {
      this.destroy();
    } else {
      this.once("end", () => this.destroy()).push(null);
    }
  }
}
