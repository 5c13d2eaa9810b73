import { quoteOnOneLine } from "@execenv/core/internal";

/** Quotes one word of a request. A request is one line, so a newline is written as the shell's `$_newline`. */
export function quoteInRequest(text: string): string {
  return quoteOnOneLine(text, "_newline");
}

/** Shell code that calls one of the engine's functions. `true` becomes "yes", and `false` and `undefined` become "". */
export function call(name: string, ...args: readonly (string | number | boolean | undefined)[]): string {
  const words = args.map((argument) => (argument === true ? "yes" : argument === false ? "" : `${argument ?? ""}`));
  return [name, ...words.map(quoteInRequest)].join(" ");
}
