import { randomBytes } from "node:crypto";
import type { EnvError } from "@execenv/core";
import { encodeName, RecordSplitter, settledWithin } from "@execenv/core/adapter";
import type { Channel } from "../transport.ts";
import { call } from "./quote.ts";

/** The byte 0xFF, which no UTF-8 text holds, so that text is never held back as the possible start of a record. */
const MARKER_START = "\udcff";
/** How long a channel's exit and the end of its streams may lag behind each other. */
const CLOSING_LAG_MS = 500;

export type StreamName = "stdout" | "stderr";

/** One request's share of a shell. */
export interface Exchange {
  data(stream: StreamName, bytes: Buffer): void;
  record(stream: StreamName, words: string[]): void;
  /** Bytes are held back until more of their stream shows whether they start a record. */
  held?(): void;
  lost(error: EnvError): void;
}

/** How a channel ended, as far as it said. */
export interface Loss {
  exitCode?: number | undefined;
  cause?: unknown;
}

/** A long-lived shell on the target, which serves one request at a time. */
export class EngineShell {
  /** Resolves when the shell can take no more requests: with the loss, or with nothing if we closed it. */
  readonly ended: Promise<Loss | undefined>;
  /** Its process on the target, once it has begun. */
  identity: string | undefined;
  readonly #nonce: string = randomBytes(12).toString("hex");
  readonly #channel: Channel;
  readonly #explain: (loss: Loss) => Promise<EnvError>;
  #announceEnd: (loss: Loss | undefined) => void = () => {};
  #exchange: Exchange | undefined;
  #failure: Promise<EnvError> | undefined;
  #paused: boolean = false;

  constructor(channel: Channel, explain: (loss: Loss) => Promise<EnvError>) {
    this.#channel = channel;
    this.#explain = explain;
    this.ended = new Promise((resolve) => (this.#announceEnd = resolve));
    const drained = Promise.all([this.#listen("stdout"), this.#listen("stderr")]);
    const exited = channel.exited.then(
      (exitCode): Loss => ({ exitCode }),
      (cause: unknown): Loss => ({ cause }),
    );
    // A failed write shows as the end of the channel, with the shell's last words before it.
    channel.stdin.on("error", () => {});
    void this.#watch(drained, exited);
  }

  get usable(): boolean {
    return this.#failure === undefined;
  }

  get paused(): boolean {
    return this.#paused;
  }

  /** Whether it has begun, and a request is in flight. */
  get busy(): boolean {
    return this.identity !== undefined && this.#exchange !== undefined;
  }

  /** Sends the program. dash and ash read scripts ahead, so it is one compound command and nothing may follow yet. */
  boot(program: string, firstRequest: string): void {
    const begin = call("begin", MARKER_START, this.#nonce, randomBytes(8).toString("hex"));
    this.#channel.stdin.write(encodeName(`{\n${program}\n${begin}\n${firstRequest}\nserve\nexit\n}\n`));
  }

  /** Hands what the shell says from now on to `exchange`. */
  attend(exchange: Exchange | undefined): void {
    this.#exchange = exchange;
    if (exchange && this.#failure) void this.#failure.then((error) => exchange.lost(error));
  }

  /** Sends one line, and the bytes that it has announced. */
  send(line: string, payload?: Uint8Array): void {
    if (!this.usable) return;
    const head = encodeName(`${this.#nonce} ${line}\n`);
    if (!payload?.length) this.#channel.stdin.write(head);
    else if (payload.length <= 16 * 1024) this.#channel.stdin.write(Buffer.concat([head, payload]));
    else for (const part of [head, payload]) this.#channel.stdin.write(part);
  }

  /** Sends an empty line. Whatever reads it passes it over, and it can only fall between two requests or payloads. */
  nudge(): void {
    if (this.usable && this.#channel.stdin.writableLength === 0) this.#channel.stdin.write("\n");
  }

  setPaused(paused: boolean): void {
    if (paused === this.#paused) return;
    this.#paused = paused;
    for (const stream of [this.#channel.stdout, this.#channel.stderr]) stream[paused ? "pause" : "resume"]();
  }

  /** Ends the shell. A request in flight fails with `error`. */
  close(error: EnvError): void {
    this.#end(undefined, () => Promise.resolve(error));
  }

  #listen(name: StreamName): Promise<void> {
    const splitter = new RecordSplitter(encodeName(MARKER_START + this.#nonce), {
      data: (bytes) => this.usable && this.#exchange?.data(name, bytes),
      record: (words) => this.usable && this.#exchange?.record(name, words),
    });
    const stream = this.#channel[name];
    stream.on("data", (chunk: Buffer) => {
      try {
        splitter.push(chunk);
        if (splitter.holding && this.usable) this.#exchange?.held?.();
      } catch (cause) {
        this.#lose({ cause });
      }
    });
    return new Promise((resolve) => {
      for (const event of ["end", "close", "error"]) stream.on(event, () => resolve());
    });
  }

  async #watch(drained: Promise<unknown>, exited: Promise<Loss>): Promise<void> {
    await Promise.race([drained, exited]);
    if (!this.usable) return;
    // Without a request there are no last words to wait for, and the next request must not be sent here.
    if (this.#exchange || this.identity === undefined)
      await settledWithin(Promise.all([drained, exited]), CLOSING_LAG_MS);
    this.#lose(await Promise.race([exited, Promise.resolve({})]));
  }

  #lose(loss: Loss): void {
    this.#end(loss, () => this.#explain(loss));
  }

  #end(loss: Loss | undefined, failure: () => Promise<EnvError>): void {
    if (!this.usable) return;
    this.#failure = failure();
    this.#announceEnd(loss);
    this.attend(this.#exchange);
    void (async () => this.#channel.close())().catch(() => {});
  }
}
