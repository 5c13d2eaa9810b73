import { Duplex } from "node:stream";
import { callbackify } from "node:util";
import { type CommandBackend, failure, type StartedCommand } from "@execenv/core/adapter";
import type { RelayProgram } from "./relay-programs.ts";

const MAX_STDERR_LENGTH = 500;
const BUFFERED_BYTES = 256 * 1024;
/** If the relay cannot forward the client's end-of-file, the connection closes once the server is then idle this long. */
const IDLE_AFTER_EOF_MS = 10_000;

type Done = (error?: Error | null) => void;

/** A connection to a port on the target, carried by the stdin and stdout of a relay program that runs there. */
export class RelayedConnection extends Duplex {
  readonly #forwardsEof: boolean;
  #command: StartedCommand | undefined;
  #stderr: string = "";
  #received: number = 0;
  /** How many bytes the server sent in total. The relay reports it when the server stops sending. */
  #total: number | undefined;
  #idleTimer: NodeJS.Timeout | undefined;

  static async open(
    commands: CommandBackend,
    program: RelayProgram,
    port: number,
    abortSignal: AbortSignal,
  ): Promise<Duplex> {
    const connection = new RelayedConnection(program.forwardsEof);
    const request = { command: program.argv(port), cwd: "/", env: { LC_ALL: "C" }, mergeStderr: false };
    const command = await commands.start(
      { ...request, stdin: "pipe", streaming: true, abortSignal },
      {
        output: (stream, data) => (stream === "stdout" ? connection.#onStdout(data) : connection.#onStderr(data)),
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

  private constructor(forwardsEof: boolean) {
    super({ highWaterMark: BUFFERED_BYTES });
    this.#forwardsEof = forwardsEof;
  }

  override _read(): void {
    this.#command?.setPaused(false);
  }

  override _write(data: Buffer, _encoding: string, done: Done): void {
    callbackify(async () => this.#command?.write(data))(done);
  }

  override _final(done: Done): void {
    if (!this.#forwardsEof) this.#idleTimer = setTimeout(() => this.#closeIfDrained(), IDLE_AFTER_EOF_MS);
    callbackify(async () => this.#command?.closeStdin())(done);
  }

  /** If both directions ended normally, the relay is not killed: it may still be forwarding input, and exits by itself. */
  override _destroy(error: Error | null, done: Done): void {
    clearTimeout(this.#idleTimer);
    const command = this.#command;
    this.#command = undefined;
    command?.setPaused(false);
    if (!(this.readableEnded && this.writableFinished)) command?.signal("KILL").catch(() => command.abandon());
    done(error);
  }

  #onStdout(data: Uint8Array): void {
    if (this.destroyed) return;
    this.#received += data.length;
    this.#idleTimer?.refresh();
    if (!this.push(data)) this.#command?.setPaused(true);
    if (this.#received === this.#total) this.push(null);
  }

  #onStderr(data: Uint8Array): void {
    this.#stderr = (this.#stderr + Buffer.from(data).toString()).slice(-MAX_STDERR_LENGTH);
    const total = /^end (\d+)\n/m.exec(this.#stderr)?.[1];
    if (total === undefined) return;
    this.#total = Number(total);
    if (this.#received === this.#total) this.push(null);
  }

  #closeIfDrained(): void {
    if (this.readableLength > 0) this.#idleTimer?.refresh();
    else this.destroy();
  }

  #finish(exitCode: number): void {
    this.#command = undefined;
    if (exitCode !== 0) {
      this.destroy(failure("connect_failed", this.#stderr.trim() || `its relay ended with exit code ${exitCode}`));
    } else if (this.readableEnded) {
      this.destroy();
    } else {
      this.once("end", () => this.destroy()).push(null);
    }
  }
}
