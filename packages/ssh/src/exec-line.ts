import { failure } from "@execenv/core/adapter";

/** The server hands one line to the login shell. This one starts `argv` alike in sh, bash, zsh, fish and tcsh. */
export function execLine(argv: readonly string[]): string {
  return ["exec", ...argv.map(quoteWord)].join(" ");
}

export function quoteWord(word: string): string {
  if (/^[\w./-]+$/.test(word)) return word;
  if (/[\n\0]/.test(word)) throw failure("invalid", "No quoting takes a line break through every login shell.");
  // Inside single quotes fish still reads a backslash, and tcsh an exclamation mark.
  return `'${word.replace(/['\\!]/g, "'\\$&'")}'`;
}
