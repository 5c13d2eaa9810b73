const MAX_SHOWN = 300;
const INVISIBLE = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;

/** Text from a user or a target, made safe for one line of a message or a terminal. */
export function printable(text: string): string {
  return text.replace(INVISIBLE, (character) =>
    character === "\n" ? "\\n" : `\\u${(character.codePointAt(0) ?? 0).toString(16).padStart(4, "0")}`,
  );
}

/** A value as a message shows it: a string quoted, escaped and cut short, and an object by its type only. */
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

/** What kind of value this is, for one that may be a secret. */
export function typeName(value: unknown): string {
  if (value === null || value === undefined) return String(value);
  if (Array.isArray(value)) return "a list";
  return typeof value === "object" ? "an object" : `a ${typeof value}`;
}
