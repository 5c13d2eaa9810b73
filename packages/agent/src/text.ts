import { printable } from "@execenv/core/adapter";
import { OutputBuffer } from "@execenv/core/internal";

/** A name that cannot forge a line. An odd one is a JSON string, which the model can send back as it is. */
export function quoted(name: string): string {
  const isPlain = printable(name) === name && !/^["[\s]|\s$|\p{Cs}/u.test(name);
  const escape = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return isPlain ? name : JSON.stringify(name).replace(/[^ -~]/g, escape);
}

/** A body, and our own notes on lines of their own. */
export function withNotes(body: string, ...notes: (string | false | undefined)[]): string {
  const lines = notes.filter((note) => typeof note === "string").map((note) => `[${note}]`);
  return [body.replace(/\n$/, ""), ...lines].filter((part) => part !== "").join("\n");
}

/** A command's output that the model has not seen. It is measured as text, which binary output would stretch. */
export class Unread {
  readonly #maxBytes: number;
  readonly #decoder = new TextDecoder("utf-8", { ignoreBOM: true });
  #buffer: OutputBuffer;

  constructor(maxBytes: number) {
    this.#maxBytes = maxBytes;
    this.#buffer = new OutputBuffer(maxBytes);
  }

  add(output: Uint8Array | string): void {
    const text = typeof output === "string" ? output : this.#decoder.decode(output, { stream: true });
    this.#buffer.add(Buffer.from(text.replace(/[\0-\x06\x10-\x1a\x1c-\x1f]/g, "\ufffd")));
  }

  /** For when no more will come, and half a character may be left. */
  end(): void {
    this.add(this.#decoder.decode());
  }

  /** It says where and how much was cut. */
  take(): string {
    const { text, gap } = this.#buffer.finish();
    this.#buffer = new OutputBuffer(this.#maxBytes);
    if (!gap) return text;
    const note = `[${gap.bytes} bytes were cut here. To see them, send the output to a file, and read or grep that.]`;
    return `${text.slice(0, gap.at)}\n${note}\n${text.slice(gap.at)}`;
  }
}

/** Takes whole lines for as long as they fit. */
export class Page {
  readonly #lines: string[] = [];
  #room: number;

  constructor(maxBytes: number) {
    this.#room = maxBytes;
  }

  get count(): number {
    return this.#lines.length;
  }

  get text(): string {
    return this.#lines.join("\n");
  }

  /** False if it does not fit, and from then on. */
  add(line: string): boolean {
    this.#room -= Buffer.byteLength(line) + 1;
    if (this.#room >= 0) this.#lines.push(line);
    return this.#room >= 0;
  }
}
