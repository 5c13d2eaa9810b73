import { matchesWithStars } from "@execenv/core/adapter";

/** Whether `text` fits a pattern in which `*` is any run of characters and `?` is any one. */
export function matchesPattern(text: string, pattern: string): boolean {
  return matchesWithStars(pattern.split(""), text, "*", (wanted, character) => wanted === "?" || wanted === character);
}

/** Whether some pattern fits and no `!pattern` does. */
export function matchesList(text: string, patterns: readonly string[]): boolean {
  const fitting = patterns.filter((pattern) => matchesPattern(text, pattern.replace(/^!/, "")));
  return fitting.length > 0 && !fitting.some((pattern) => pattern.startsWith("!"));
}

/** As {@link matchesList}, for a host and a list with commas, in which case does not count. */
export function matchesHost(host: string, list: string): boolean {
  return matchesList(inLowerCase(host), inLowerCase(list).split(","));
}

/** Of ASCII alone, or the Kelvin sign would vouch for a host with a `k`. */
function inLowerCase(text: string): string {
  return text.replace(/[A-Z]/g, (letter) => letter.toLowerCase());
}
