import { type CharacterSet, contains, LAST_CODE_POINT, membersOf } from "./character-set.ts";

const MAX_SPELLED_OUT = 8;
const REPLACEMENT = 0xfffd;

/** The ASCII members that a line of text can hold. */
export function asciiMembers(set: CharacterSet): number[] {
  return (membersOf(set, [1, 127], 127) ?? []).filter((code) => code !== 10);
}

/** The other members, if they are few and each has one spelling in bytes, which U+FFFD has not. */
export function spelledMembers(set: CharacterSet): string[] | undefined {
  if (contains(set, REPLACEMENT)) return undefined;
  return membersOf(set, [128, LAST_CODE_POINT], MAX_SPELLED_OUT)?.map((code) => String.fromCodePoint(code));
}
