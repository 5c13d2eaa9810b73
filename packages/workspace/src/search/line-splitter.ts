import type { Budget } from "../budget.ts";

/** Small, so that even the slowest pattern yields often, and a kept substring does not pin a large string in memory. */
const SLICE_BYTES = 1024;

/** Receives each line as zero or more non-empty pieces of text, followed by `endLine`. */
export interface LineSink {
  addText(piece: string): void;
  endLine(): void;
}

/** Decodes UTF-8 and splits it into lines, without buffering a whole line. It yields to the event loop regularly. */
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
      while (this.#budget.shouldYield) await this.#budget.yieldToEventLoop();
      this.#split(this.#decoder.decode(bytes.subarray(start, start + SLICE_BYTES), { stream: true }));
    }
  }

  /** Call at the end of the input, to finish a last line that has no newline. */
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
