import { printable } from "@execenv/core/adapter";

/** Raw bytes of a name, and the two characters beside controls that XML forbids. */
const UNENCODABLE = /[\p{Cs}\ufffe\uffff]/gu;

/** A character as JSON escapes it. */
export function escapeUnits(character: string): string {
  return character.replace(/[^]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/** One line that moves no cursor and that any UTF-8 or XML reader accepts. */
export function safeLine(text: string): string {
  return printable(text).replace(UNENCODABLE, escapeUnits);
}

export function safeLines(text: string): string[] {
  return text.trimEnd().split("\n").map(safeLine);
}
