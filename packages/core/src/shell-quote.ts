/** Quotes text as one word for a POSIX shell. */
export function quote(text: string): string {
  return `'${text.replaceAll("'", "'\\''")}'`;
}

/** Like `quote`, but leaves a plain word as it is. For commands that a message tells the user to run. */
export function quoteIfNeeded(text: string): string {
  return /^[\w@:,=./-]+$/.test(text) ? text : quote(text);
}

/** Like `quote`, for a script that must stay on one line. The shell's variable `newlineVariable` must hold a newline. */
export function quoteOnOneLine(text: string, newlineVariable: string): string {
  return quote(text).replaceAll("\n", () => `'"$${newlineVariable}"'`);
}
