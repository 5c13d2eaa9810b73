import type { Readable } from "node:stream";

/** Reads a keeper's or launcher's stdout line by line. Only one `next` call may be pending at a time. */
export class LineReader {
  #unread: string = "";
  #closed: boolean = false;
  #wake: () => void = () => {};

  constructor(source: Readable) {
    source.on("data", (data: Buffer) => {
      this.#unread += data.toString("latin1");
      this.#wake();
    });
    source.on("close", () => {
      this.#closed = true;
      this.#wake();
    });
  }

  /** Returns the next line, or `undefined` if the stream has closed. */
  async next(): Promise<string | undefined> {
    while (!this.#unread.includes("\n")) {
      if (this.#closed) return undefined;
      await new Promise<void>((resolve) => (this.#wake = resolve));
    }
    const end = this.#unread.indexOf("\n");
    const line = this.#unread.slice(0, end);
    this.#unread = this.#unread.slice(end + 1);
    return line;
  }
}
