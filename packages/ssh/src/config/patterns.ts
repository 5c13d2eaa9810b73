/** Whether `text` fits a pattern in which `*` is any run of characters and `?` is any one. */
export function matchesPattern(text: string, pattern: string): boolean {
  // A regular expression would take exponential time on a pattern with many stars.
  let [inText, inPattern, star, afterStar] = [0, 0, -1, 0];
  while (inText < text.length) {
    if (pattern[inPattern] === "*") [star, afterStar] = [inPattern++, inText];
    else if (pattern[inPattern] === "?" || pattern[inPattern] === text[inText])
      [inText, inPattern] = [inText + 1, inPattern + 1];
    else if (star >= 0) [inText, inPattern] = [++afterStar, star + 1];
    else return false;
  }
  return /^\**$/.test(pattern.slice(inPattern));
}

/** Whether some pattern fits and no `!pattern` does. */
export function matchesList(text: string, patterns: readonly string[]): boolean {
  const fitting = patterns.filter((pattern) => matchesPattern(text, pattern.replace(/^!/, "")));
  return fitting.length > 0 && !fitting.some((pattern) => pattern.startsWith("!"));
}

/** As {@link matchesList}, for a host and a list with commas, in which case does not count. */
export function matchesHost(host: string, list: string): boolean {
  return matchesList(host.toLowerCase(), list.toLowerCase().split(","));
}
