import { randomBytes } from "node:crypto";
import { RecordSplitter } from "../commands/record-splitter.ts";
import { encodeName } from "../paths/names.ts";

/** The byte 0xC0, which never occurs in UTF-8. 0xFF would not do: a terminal that maps output to upper case changes it. */
const MARKER_START = "\udcc0";
const MAX_STARTUP_OUTPUT = 1000;

export function createMarker(): string {
  return MARKER_START + randomBytes(12).toString("hex").toUpperCase();
}

interface OutputEvents {
  output(bytes: Buffer): void;
  /** A control record from terminal.sh, such as `STARTED 123`. */
  report(name: string, value: number): void;
}

/** Splits a terminal's output into the command's output, the shell's control records, and text before or after. */
export class TerminalOutput {
  /** The last text before the command started: banners, output of rc files, or why the shell did not start. */
  startupOutput: string = "";
  readonly #splitter: RecordSplitter;
  #phase: "before" | "command" | "after" = "before";

  constructor(marker: string, events: OutputEvents) {
    this.#splitter = new RecordSplitter(encodeName(marker), {
      data: (bytes) => {
        if (this.#phase === "command") events.output(bytes);
        else this.startupOutput = (this.startupOutput + bytes.toString()).slice(-MAX_STARTUP_OUTPUT);
      },
      record: (words) => {
        // A record that a Ctrl-C has truncated does not match and is ignored. The shell sends it again.
        const [, name, value] = /^([A-Z_]+)(?: (\d+))? \.$/.exec(words.join(" ")) ?? [];
        if (name === undefined || name === "ALIVE" || this.#phase === "after") return;
        if (name !== "READY") this.#phase = name === "STARTED" ? "command" : "after";
        events.report(name, Number(value));
      },
    });
  }

  /** Processes the next chunk. Throws if a record is too long. */
  push(chunk: Buffer): void {
    this.#splitter.push(chunk);
  }
}
