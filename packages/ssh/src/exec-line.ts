import { failure } from "@execenv/core/adapter";

/** Builds the command line for the user's login shell. It runs `argv` unchanged in sh, bash, zsh, fish and tcsh. */
export function execLine(argv: readonly string[]): string {
  return ["exec", ...argv.map(quoteForAnyShell)].join(" ");
}

/** POSIX quoting is not enough here, because the login shell may be fish or tcsh. */
export function quoteForAnyShell(word: string): string {
  if (/^[\w./-]+$/.test(word)) return word;
  if (/[\n\0]/.test(word))
    throw failure("invalid", "An argument with a line break cannot be quoted for every login shell.");
  // Even inside single quotes, fish interprets a backslash and tcsh interprets an exclamation mark.
  return `'${word.replace(/['\\!]/g, "'\\$&'")}'`;
}
