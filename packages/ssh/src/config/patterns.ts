import { matchesWithStars } from "@execenv/core/adapter";

/** Whether `text` matches a pattern in which `*` is any run of characters and `?` is any single character. */
export function matchesPattern(text: string, pattern: string): boolean {
  return matchesWithStars(pattern.split(""), text, "*", (wanted, character) => wanted === "?" || wanted === character);
}

/** Whether at least one pattern matches and no negated pattern (`!pattern`) does. */
export function matchesList(text: string, patterns: readonly string[]): boolean {
  const matching = patterns.filter((pattern) => matchesPattern(text, pattern.replace(/^!/, "")));
  return matching.length > 0 && !matching.some((pattern) => pattern.startsWith("!"));
}

/** Like {@link matchesList}, but case-insensitive, and for a comma-separated list. */
export function matchesHost(host: string, list: string): boolean {
  return matchesList(toAsciiLowerCase(host), toAsciiLowerCase(list).split(","));
}

/** `toLowerCase` turns the Kelvin sign (U+212A) into `k`, which would make two different host names match. */
function toAsciiLowerCase(text: string): string {
  return text.replace(/[A-Z]/g, (letter) => letter.toLowerCase());
}
