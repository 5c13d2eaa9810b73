/** Converts only ASCII letters to lower case, as git does. */
export function foldCase(bytes: string): string {
  return bytes.replace(/[A-Z]+/g, (letters) => letters.toLowerCase());
}

/** The paths in a git index. All paths, including arguments, are Latin-1 strings with one character per byte. */
export class TrackedPaths {
  readonly #sorted: readonly string[];
  readonly #ignoreCase: boolean;

  constructor(sorted: readonly string[], ignoreCase: boolean) {
    this.#sorted = ignoreCase ? sorted.map(foldCase).sort() : sorted;
    this.#ignoreCase = ignoreCase;
  }

  /** Whether the path is a tracked file, link or submodule. */
  has(path: string): boolean {
    const wanted = this.#ignoreCase ? foldCase(path) : path;
    return this.#firstAtOrAfter(wanted) === wanted;
  }

  /** Whether any path below `folder` is tracked. */
  hasBelow(folder: string): boolean {
    const start = `${this.#ignoreCase ? foldCase(folder) : folder}/`;
    return this.#firstAtOrAfter(start)?.startsWith(start) ?? false;
  }

  #firstAtOrAfter(path: string): string | undefined {
    let [low, high] = [0, this.#sorted.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if ((this.#sorted[middle] ?? "") < path) low = middle + 1;
      else high = middle;
    }
    return this.#sorted[low];
  }
}
