import { randomBytes } from "node:crypto";
import { RecordSplitter } from "../commands/record-splitter.ts";
import { encodeName } from "../paths/names.ts";

/** The byte 0xC0, which no UTF-8 text holds. A terminal that prints in capitals would change 0xFF. */
const MARKER_START = "\udcc0";
const MAX_LAST_WORDS = 1000;

export function createMarker(): string {
  return MARKER_START + randomBytes(12).toString("hex").toUpperCase();
}

interface ScreenEvents {
  output(bytes: Buffer): void;
  /** What terminal.sh tells. */
  report(name: string, value: number): void;
}

/** Sorts what a terminal shows into the command's output, the reports around it, and what belongs to neither. */
export class Screen {
  /** The end of what came before the command: banners, rc files, or why its shell did not start. */
  lastWords: string = "";
  readonly #splitter: RecordSplitter;
  #phase: "before" | "command" | "after" = "before";

  constructor(marker: string, events: ScreenEvents) {
    this.#splitter = new RecordSplitter(encodeName(marker), {
      data: (bytes) => {
        if (this.#phase === "command") events.output(bytes);
        else this.lastWords = (this.lastWords + bytes.toString()).slice(-MAX_LAST_WORDS);
      },
      record: (words) => {
        // One that a Ctrl-C has cut short is sent again.
        const [, name, value] = /^([A-Z_]+)(?: (\d+))? \.$/.exec(words.join(" ")) ?? [];
        if (name === undefined || name === "ALIVE" || this.#phase === "after") return;
        if (name !== "READY") this.#phase = name === "STARTED" ? "command" : "after";
        events.report(name, Number(value));
      },
    });
  }

  /** Throws if a report does not end. */
  show(chunk: Buffer): void {
    this.#splitter.push(chunk);
  }
}
