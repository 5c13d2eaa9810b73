import type { Budget } from "../budget.ts";

/** Small, so that the costliest pattern is soon done with it, and a line that is kept holds little else in memory. */
const SLICE_BYTES = 1024;

/** Takes a line in any number of pieces, none of them empty, and then its end. */
export interface LineSink {
  addText(piece: string): void;
  endLine(): void;
}

/** Decodes bytes into lines of any length in flat memory, and lets the rest of the process run meanwhile. */
export class LineSplitter {
  readonly #decoder = new TextDecoder("utf-8", { ignoreBOM: true });
  readonly #sink: LineSink;
  readonly #budget: Budget;
  #withinLine = false;

  constructor(sink: LineSink, budget: Budget) {
    this.#sink = sink;
    this.#budget = budget;
  }

  async push(bytes: Uint8Array): Promise<void> {
    for (let start = 0; start < bytes.length; start += SLICE_BYTES) {
      while (this.#budget.pauseIsDue) await this.#budget.pause();
      this.#split(this.#decoder.decode(bytes.subarray(start, start + SLICE_BYTES), { stream: true }));
    }
  }

  /** Ends a last line that has no newline. */
  end(): void {
    this.#split(this.#decoder.decode());
    if (this.#withinLine) this.#sink.endLine();
  }

  #split(text: string): void {
    for (let start = 0; start < text.length; ) {
      const newline = text.indexOf("\n", start);
      const end = newline === -1 ? text.length : newline;
      if (end > start) this.#sink.addText(text.slice(start, end));
      this.#withinLine = newline === -1;
      if (newline !== -1) this.#sink.endLine();
      start = end + 1;
    }
  }
}
