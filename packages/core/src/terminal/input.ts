import type { Writable } from "node:stream";

const STOP_OUTPUT = 0x13;
const RESUME_OUTPUT = 0x11;
/** Two Ctrl-Ds: after a line without a newline, the first only flushes that line, and the second signals the end. */
const END_OF_INPUT = Uint8Array.of(0x04, 0x04);
const REPEAT_MS = 250;

/** Writes to a terminal. Input is held back until `unlock`, and discarded after `close`. */
export class TerminalInput {
  readonly #input: Writable;
  readonly #unlocked: Promise<void>;
  readonly #writes: Set<() => void> = new Set();
  #unlock: () => void = () => {};
  #repeat: NodeJS.Timeout | undefined;
  #outputStopped: boolean = false;
  #closed: boolean = false;

  constructor(input: Writable) {
    // Write errors are ignored here, because the channel's closing reports the same failure.
    this.#input = input.on("error", () => {});
    this.#unlocked = new Promise((resolve) => (this.#unlock = resolve));
  }

  unlock(): void {
    this.#unlock();
  }

  /** Resolves when the transport has accepted the bytes. */
  async type(keys: Uint8Array): Promise<void> {
    await this.#unlocked;
    if (this.#closed || keys.length === 0) return;
    const stopAfterResume = keys.lastIndexOf(STOP_OUTPUT) - keys.lastIndexOf(RESUME_OUTPUT);
    if (stopAfterResume !== 0) this.#outputStopped = stopAfterResume > 0;
    await new Promise<void>((resolve) => {
      this.#writes.add(resolve);
      // Copied, because a transport may call back while it still uses the buffer, which the caller may then reuse.
      this.#input.write(Buffer.from(keys), () => {
        this.#writes.delete(resolve);
        resolve();
      });
    });
  }

  /**
   * A terminal's input cannot be closed. Ctrl-D ends only one read, and is lost if the terminal's mode changes first,
   * so it is sent repeatedly.
   */
  async end(): Promise<void> {
    await this.type(END_OF_INPUT);
    if (!this.#closed) this.#repeat = setTimeout(() => void this.end(), REPEAT_MS);
  }

  /** Sends Ctrl-Q if the user has typed Ctrl-S. Otherwise the remaining output and the exit record would never arrive. */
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
