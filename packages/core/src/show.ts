const MAX_SHOWN = 300;
const INVISIBLE = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;

/** Escapes control and invisible characters, so that untrusted text is safe on one line of a message or a terminal. */
export function printable(text: string): string {
  return text.replace(INVISIBLE, (character) =>
    character === "\n" ? "\\n" : `\\u${(character.codePointAt(0) ?? 0).toString(16).padStart(4, "0")}`,
  );
}

/** Formats a value for a message: a string is quoted, escaped and shortened, and an object is named by its type only. */
export function show(value: unknown): string {
  if (typeof value === "string") {
    const half = MAX_SHOWN / 2;
    return printable(
      JSON.stringify(value.length > MAX_SHOWN ? `${value.slice(0, half)}…${value.slice(-half)}` : value),
    );
  }
  const plain = typeof value === "number" || typeof value === "boolean" || value === null || value === undefined;
  return plain ? String(value) : typeName(value);
}

/** Names a value's type, such as "a string", for messages about values that may be secrets. */
export function typeName(value: unknown): string {
  if (value === null || value === undefined) return String(value);
  if (Array.isArray(value)) return "a list";
  return typeof value === "object" ? "an object" : `a ${typeof value}`;
}
