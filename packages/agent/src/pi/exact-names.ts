/** Builds `exclude` globs that match exactly these names, at any depth. Invalid file names are dropped. */
export function globsForNames(names: readonly string[]): string[] {
  return names
    .filter((name) => !/^\.{0,2}$|\//.test(name))
    .map((name) => name.replaceAll(/[\\*?[\]{},!]/g, String.raw`\$&`));
}
