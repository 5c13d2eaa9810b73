import { encodeName } from "@execenv/core/adapter";
import { quote } from "@execenv/core/internal";

/** Runs longer than the default deadline, so no case can pass by waiting, but still ends if a broken env leaks it. */
export const LONG_SLEEP = "sleep 100";

/** An ASCII-only command that prints exactly these bytes. A string is encoded as file names are. */
export function printBytes(content: Uint8Array | string): string {
  const bytes = typeof content === "string" ? encodeName(content) : content;
  return `printf '${Array.from(bytes, (byte) => `\\${byte.toString(8).padStart(3, "0")}`).join("")}'`;
}

/** A line of 1 KiB. It is long because toybox's `yes` makes one system call per line. */
export function lineOf(letter: string): string {
  return `${letter.repeat(1023)}\n`;
}

/** A command that prints `lineOf(letter)` repeatedly, up to this many bytes. */
export function filler(bytes: number, letter = "y"): string {
  return `yes ${lineOf(letter).trimEnd()} | head -c ${bytes}`;
}

/** Shell text that waits for a file to appear. It exits if the case has ended and its folder has been removed. */
export function awaitFile(name: string): string {
  return `until [ -e ${name} ]; do [ -d "$PWD" ] || exit 99; sleep 0.05; done`;
}

/** Shell text that runs `body` with `$i` from 1 to `count`. */
export function repeat(count: number, body: string): string {
  return `i=1; while [ $i -le ${count} ]; do ${body}; i=$((i + 1)); done`;
}

/** A command that runs `first`, writes its pid atomically to `<name>.pid`, and then sleeps for a long time. */
export function sleeper(name: string, first = ":"): string {
  return `sh -c ${quote(`${first}; echo $$ >${name}.new; mv ${name}.new ${name}.pid; exec ${LONG_SLEEP}`)}`;
}
