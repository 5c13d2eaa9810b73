import type { Writable } from "node:stream";

const STOP_OUTPUT = 0x13;
const RESUME_OUTPUT = 0x11;
/** The first Ctrl-D may only hand over a line that has no end. */
const END_OF_INPUT = Uint8Array.of(0x04, 0x04);
const REPEAT_MS = 250;

/** A terminal's input. What is typed before `unlock` waits, and what is typed after `close` is discarded. */
export class Keyboard {
  readonly #input: Writable;
  readonly #unlocked: Promise<void>;
  readonly #writes: Set<() => void> = new Set();
  #unlock: () => void = () => {};
  #repeat: NodeJS.Timeout | undefined;
  #outputStopped: boolean = false;
  #closed: boolean = false;

  constructor(input: Writable) {
    // A failed write shows as the end of the channel.
    this.#input = input.on("error", () => {});
    this.#unlocked = new Promise((resolve) => (this.#unlock = resolve));
  }

  unlock(): void {
    this.#unlock();
  }

  /** Resolves when there is room for more. */
  async type(keys: Uint8Array): Promise<void> {
    await this.#unlocked;
    if (this.#closed || keys.length === 0) return;
    const balance = keys.lastIndexOf(STOP_OUTPUT) - keys.lastIndexOf(RESUME_OUTPUT);
    if (balance !== 0) this.#outputStopped = balance > 0;
    await new Promise<void>((resolve) => {
      this.#writes.add(resolve);
      // A copy, since a transport may call back while it still holds the bytes.
      this.#input.write(Buffer.from(keys), () => {
        this.#writes.delete(resolve);
        resolve();
      });
    });
  }

  /** A terminal's input cannot be closed. Ctrl-D ends one read, and is lost if the mode changes before it, so it repeats. */
  async end(): Promise<void> {
    await this.type(END_OF_INPUT);
    if (!this.#closed) this.#repeat = setTimeout(() => void this.end(), REPEAT_MS);
  }

  /** Undoes a Ctrl-S, behind which last words and the news of an exit would wait for good. */
  resumeOutput(): void {
    if (this.#outputStopped) void this.type(Uint8Array.of(RESUME_OUTPUT));
  }

  close(): void {
    this.#closed = true;
    clearTimeout(this.#repeat);
    this.#unlock();
    for (const resolve of this.#writes) resolve();
  }
}
