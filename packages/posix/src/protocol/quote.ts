/** One word of a request. A request is one line, so a newline is spelled as the shell's `$_newline`. */
export function quote(text: string): string {
  return quoteVerbatim(text).replaceAll("\n", `'"$_newline"'`);
}

/** One word of a script, in which a newline may stand as it is. */
export function quoteVerbatim(text: string): string {
  return `'${text.replaceAll("'", `'\\''`)}'`;
}

/** An argument of a shell function. A flag is a word or nothing, which is how the shell tests for it. */
export type Argument = string | number | boolean | undefined;

/** A call of one of the engine's shell functions. */
export function call(name: string, ...args: readonly Argument[]): string {
  return [
    name,
    ...args.map((argument) => quote(argument === true ? "yes" : argument === false ? "" : `${argument ?? ""}`)),
  ].join(" ");
}
