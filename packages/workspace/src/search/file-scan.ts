import type { Progress } from "../regex/line-matcher.ts";
import { Excerpt } from "./excerpt.ts";
import type { LineSink } from "./line-splitter.ts";
import type { GrepLine, GrepMatch, Query, SearchedFile } from "./query.ts";

/** Judges the lines of one file. Every way of searching ends here, which is why they all agree. */
export class FileScan implements LineSink {
  readonly matches: GrepMatch[] = [];
  /** The number of the line that comes next. A caller that leaves lines out sets it. */
  line = 1;
  readonly #query: Query;
  readonly #file: SearchedFile;
  readonly #limit: number;
  readonly #recent: GrepLine[] = [];
  #progress: Progress;
  #head = "";
  #excerpt: Excerpt | undefined;
  #started = false;
  /** A \r is part of the line only if more follows. */
  #heldReturn = false;

  constructor(query: Query, file: SearchedFile, limit: number) {
    this.#query = query;
    this.#file = file;
    this.#limit = Math.min(limit, query.maxMatchesPerFile);
    this.#progress = query.matcher.start;
  }

  /** Whether it has all the matches that it may take, with their context. */
  get isDone(): boolean {
    return this.matches.length >= this.#limit && this.line > (this.matches.at(-1)?.line ?? 0) + this.#query.context;
  }

  addText(piece: string): void {
    if (this.isDone) return;
    let text = this.#heldReturn ? `\r${piece}` : piece;
    if (!this.#started && text.startsWith("\ufeff") && this.line === 1) text = text.slice(1);
    this.#started = true;
    this.#heldReturn = text.endsWith("\r");
    if (this.#heldReturn) text = text.slice(0, -1);
    if (this.#head.length <= this.#query.maxLineLength) this.#head += text;
    if (this.#query.aroundMatch) {
      this.#excerpt ??= new Excerpt(this.#query.maxLineLength);
      this.#excerpt.add(text, this.#query.matcher.matchEnd(this.#progress, text));
    }
    this.#progress = this.#query.matcher.advance(this.#progress, text);
  }

  endLine(): void {
    const { matcher, context } = this.#query;
    const matches = this.matches.length < this.#limit && matcher.matchesAtEnd(this.#progress);
    if (matches || context > 0) this.#keep(this.#currentLine(matches), matches);
    this.line++;
    this.#progress = matcher.start;
    this.#head = "";
    this.#excerpt = undefined;
    this.#heldReturn = false;
  }

  #currentLine(matches: boolean): GrepLine {
    const { maxLineLength } = this.#query;
    const { text: kept, offset } = (matches && this.#excerpt) || { text: this.#head, offset: 0 };
    const truncated = offset > 0 || kept.length > maxLineLength;
    const text = truncated ? kept.slice(0, maxLineLength).replace(/[\ud800-\udbff]$/, "") : kept;
    return { line: this.line, text, truncated, ...(offset > 0 && { offset }) };
  }

  #keep(current: GrepLine, matches: boolean): void {
    const { context } = this.#query;
    const isNear = ({ line }: GrepLine): boolean => current.line - line <= context;
    for (let index = this.matches.length - 1; index >= 0; index--) {
      const earlier = this.matches[index];
      if (!earlier || !isNear(earlier)) break;
      earlier.after.push(current);
    }
    if (matches) {
      const { path, relativePath } = this.#file;
      this.matches.push({ path, relativePath, ...current, before: this.#recent.filter(isNear), after: [] });
    }
    if (this.#recent.push(current) > context) this.#recent.shift();
  }
}
