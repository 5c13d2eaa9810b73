import { encodeName } from "@execenv/core/adapter";

/** Outlasts the default deadline, so that no case passes by waiting it out, and ends by itself under a broken env. */
export const LINGER = "sleep 100";

export function quote(text: string): string {
  return `'${text.replaceAll("'", "'\\''")}'`;
}

/** An ASCII command that prints exactly these bytes, or the bytes of this name. */
export function printBytes(content: Uint8Array | string): string {
  const bytes = typeof content === "string" ? encodeName(content) : content;
  return `printf '${Array.from(bytes, (byte) => `\\${byte.toString(8).padStart(3, "0")}`).join("")}'`;
}

/** A line of 1 KiB. It is long because toybox's `yes` makes a system call for each. */
export function lineOf(letter: string): string {
  return `${letter.repeat(1023)}\n`;
}

/** Prints this many bytes of `lineOf(letter)`, over and over. */
export function fill(bytes: number, letter = "y"): string {
  return `yes ${lineOf(letter).trimEnd()} | head -c ${bytes}`;
}

/** Waits for a file in the current folder, and gives up when the case has ended and removed that folder. */
export function awaitFile(name: string): string {
  return `until [ -e ${name} ]; do [ -d "$PWD" ] || exit 99; sleep 0.05; done`;
}

/** Runs `body` with `i` from 1 to `count`. */
export function repeat(count: number, body: string): string {
  return `i=1; while [ $i -le ${count} ]; do ${body}; i=$((i + 1)); done`;
}

/** A command that writes its pid to `<name>.pid`, whole or not at all, and lingers. */
export function lingerAs(name: string, first = ":"): string {
  return `sh -c ${quote(`${first}; echo $$ >${name}.new; mv ${name}.new ${name}.pid; exec ${LINGER}`)}`;
}
