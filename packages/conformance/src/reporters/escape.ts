import { printable } from "@execenv/core/adapter";

/** Lone surrogates, which stand for a file name's invalid bytes, and the two non-characters that XML forbids. */
const UNENCODABLE = /[\p{Cs}\ufffe\uffff]/gu;

/** Escapes a character as JSON does: `\uXXXX` for each UTF-16 code unit. */
export function escapeUnits(character: string): string {
  return character.replace(/[^]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/** Escapes text into one line that has no control characters and is valid in UTF-8 and XML. */
export function safeLine(text: string): string {
  return printable(text).replace(UNENCODABLE, escapeUnits);
}

export function safeLines(text: string): string[] {
  return text.trimEnd().split("\n").map(safeLine);
}
