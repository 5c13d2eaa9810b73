/** Globs for `exclude` that match exactly these names, at any depth. What cannot be a name is left out. */
export function exactNames(names: readonly string[]): string[] {
  return names
    .filter((name) => !/^\.{0,2}$|\//.test(name))
    .map((name) => name.replaceAll(/[\\*?[\]{},!]/g, String.raw`\$&`));
}
