import { type CharacterSet, contains, LAST_CODE_POINT, membersOf } from "./character-set.ts";

const MAX_NON_ASCII_MEMBERS = 8;
const REPLACEMENT_CHARACTER = 0xfffd;

/** The set's ASCII characters, except NUL and newline, which never occur in a line of text. */
export function asciiMembers(set: CharacterSet): number[] {
  return (membersOf(set, [1, 127], 127) ?? []).filter((code) => code !== 10);
}

/** The set's non-ASCII characters, or `undefined` if they are too many or include U+FFFD (any invalid bytes). */
export function nonAsciiMembers(set: CharacterSet): string[] | undefined {
  if (contains(set, REPLACEMENT_CHARACTER)) return undefined;
  return membersOf(set, [128, LAST_CODE_POINT], MAX_NON_ASCII_MEMBERS)?.map((code) => String.fromCodePoint(code));
}
