import { matchesWithStars } from "@execenv/core/adapter";
import { type NamePattern, parseComponents } from "./name-pattern.ts";

const ANY_NAME: NamePattern = { matches: () => true };

/** A glob without braces, matched against the names of a relative path. */
export class PathPattern {
  readonly #parts: readonly (NamePattern | "**")[];
  readonly #last: NamePattern;
  readonly #foldersOnly: boolean;

  private constructor(parts: (NamePattern | "**")[], foldersOnly: boolean) {
    const last = parts.at(-1);
    this.#last = last === "**" || last === undefined ? ANY_NAME : last;
    // A final ** is what a folder holds, and not the folder.
    this.#parts = last === "**" ? [...parts, ANY_NAME] : parts;
    this.#foldersOnly = foldersOnly;
  }

  /** With `floating`, a glob with no slash but a final one matches at any depth. A malformed one gives `undefined`. */
  static parse(glob: string, floating: boolean): PathPattern | undefined {
    const foldersOnly = glob.endsWith("/");
    const body = foldersOnly ? glob.slice(0, -1) : glob;
    const parts = parseComponents(body.replace(/^\//, ""));
    return parts && new PathPattern(floating && !body.includes("/") ? ["**", ...parts] : parts, foldersOnly);
  }

  /** The pattern of all that is below this one's matches. */
  get below(): PathPattern {
    return new PathPattern([...this.#parts, "**"], false);
  }

  /** The name that every match has, if there is one. */
  get finalName(): string | undefined {
    return this.#last.literal;
  }

  /** How deep a match can lie. */
  get maxDepth(): number {
    return this.#parts.includes("**") ? Infinity : this.#parts.length;
  }

  /** How many folders it names outright before its first wildcard. */
  get literalDepth(): number {
    const wildcard = this.#parts.findIndex((part) => part === "**" || part.literal === undefined);
    return wildcard === -1 ? this.#parts.length - 1 : wildcard;
  }

  matches(names: readonly string[], isFolder: boolean): boolean {
    if ((this.#foldersOnly && !isFolder) || !this.#last.matches(names.at(-1) ?? "")) return false;
    return matchesWithStars(this.#parts, names, "**" as const, (part, name) => part.matches(name));
  }

  /** Whether anything in this folder, at any depth, could match. */
  reachesBelow(folder: readonly string[]): boolean {
    for (const [depth, name] of folder.entries()) {
      const part = this.#parts[depth];
      if (part === "**") return true;
      if (!part?.matches(name)) return false;
    }
    return folder.length < this.#parts.length;
  }
}
