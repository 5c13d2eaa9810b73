import type { DfaState } from "../regex/line-matcher.ts";
import { Excerpt } from "./excerpt.ts";
import type { LineSink } from "./line-splitter.ts";
import type { GrepLine, GrepMatch, Query, SearchedFile } from "./query.ts";

/** Matches one file's lines and collects context. Every search method uses it, so all targets give the same result. */
export class FileScan implements LineSink {
  readonly matches: GrepMatch[] = [];
  /** The number of the next line. A caller that skips lines sets it. */
  line = 1;
  readonly #query: Query;
  readonly #file: SearchedFile;
  readonly #limit: number;
  readonly #recentLines: GrepLine[] = [];
  #state: DfaState;
  #lineStart = "";
  #excerpt: Excerpt | undefined;
  #started = false;
  /** The last piece ended in \r, which is dropped if the line ends there. */
  #hasPendingCarriageReturn = false;

  constructor(query: Query, file: SearchedFile, limit: number) {
    this.#query = query;
    this.#file = file;
    this.#limit = Math.min(limit, query.maxMatchesPerFile);
    this.#state = query.matcher.start;
  }

  /** Whether the limit of matches is reached, and the context after the last match is complete. */
  get isDone(): boolean {
    return this.matches.length >= this.#limit && this.line > (this.matches.at(-1)?.line ?? 0) + this.#query.context;
  }

  addText(piece: string): void {
    if (this.isDone) return;
    let text = this.#hasPendingCarriageReturn ? `\r${piece}` : piece;
    if (!this.#started && text.startsWith("\ufeff") && this.line === 1) text = text.slice(1);
    this.#started = true;
    this.#hasPendingCarriageReturn = text.endsWith("\r");
    if (this.#hasPendingCarriageReturn) text = text.slice(0, -1);
    if (this.#lineStart.length <= this.#query.maxLineLength) this.#lineStart += text;
    if (this.#query.aroundMatch) {
      this.#excerpt ??= new Excerpt(this.#query.maxLineLength);
      this.#excerpt.add(text, this.#query.matcher.matchEnd(this.#state, text));
    }
    this.#state = this.#query.matcher.advance(this.#state, text);
  }

  endLine(): void {
    const { matcher, context } = this.#query;
    const matches = this.matches.length < this.#limit && matcher.matchesAtEnd(this.#state);
    if (matches || context > 0) this.#recordLine(this.#currentLine(matches), matches);
    this.line++;
    this.#state = matcher.start;
    this.#lineStart = "";
    this.#excerpt = undefined;
    this.#hasPendingCarriageReturn = false;
  }

  #currentLine(matches: boolean): GrepLine {
    const { maxLineLength } = this.#query;
    const { text: kept, offset } = (matches && this.#excerpt) || { text: this.#lineStart, offset: 0 };
    const truncated = offset > 0 || kept.length > maxLineLength;
    const text = truncated ? kept.slice(0, maxLineLength).replace(/[\ud800-\udbff]$/, "") : kept;
    return { line: this.line, text, truncated, ...(offset > 0 && { offset }) };
  }

  #recordLine(current: GrepLine, matches: boolean): void {
    const { context } = this.#query;
    const isNear = ({ line }: GrepLine): boolean => current.line - line <= context;
    for (let index = this.matches.length - 1; index >= 0; index--) {
      const earlier = this.matches[index];
      if (!earlier || !isNear(earlier)) break;
      earlier.after.push(current);
    }
    if (matches) {
      const { path, relativePath } = this.#file;
      this.matches.push({ path, relativePath, ...current, before: this.#recentLines.filter(isNear), after: [] });
    }
    if (this.#recentLines.push(current) > context) this.#recentLines.shift();
  }
}
