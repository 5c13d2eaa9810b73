import { FileScan } from "./file-scan.ts";
import type { LineSink } from "./line-splitter.ts";
import type { BatchMatches, Query, SearchedFile } from "./query.ts";

/** Longer than any path. It stops a target that never prints a newline from filling our memory. */
const MAX_HEADING_LENGTH = 64 * 1024;
const LINE_NUMBER_PREFIX = /^(\d+)[:-]/;

/** Parses the output of `search.sh`, and passes each file's lines to a `FileScan`. */
export class PrefilterOutputParser implements LineSink {
  /** Set when the output has a line in an unexpected format. */
  isMalformed = false;
  readonly #query: Query;
  readonly #batchMatches: BatchMatches;
  readonly #files: readonly SearchedFile[];
  #fileIndex = -1;
  #scan: FileScan | undefined;
  #matchesInEarlierFiles = 0;
  /** The current output line so far. It is `undefined` once a line number was seen, as the rest goes to `#scan`. */
  #linePrefix: string | undefined = "";
  /** The files that the script reported as missing, unreadable or not regular files. */
  readonly unsearchable = new Set<SearchedFile>();

  constructor(query: Query, files: readonly SearchedFile[], batchMatches: BatchMatches) {
    this.#query = query;
    this.#files = files;
    this.#batchMatches = batchMatches;
  }

  get hasEnough(): boolean {
    const room = this.#batchMatches.limit - this.#matchesInEarlierFiles;
    return room <= 0 || (this.#scan !== undefined && this.#scan.isDone && this.#scan.matches.length >= room);
  }

  addText(piece: string): void {
    if (this.isMalformed) return;
    if (this.#linePrefix === undefined) return this.#scan?.addText(piece);
    const start = this.#linePrefix + piece;
    const numbered = LINE_NUMBER_PREFIX.exec(start);
    if (!numbered) {
      this.#linePrefix = start;
      this.isMalformed = start.length > MAX_HEADING_LENGTH;
    } else if (this.#scan && Number(numbered[1]) >= this.#scan.line) {
      this.#linePrefix = undefined;
      this.#scan.line = Number(numbered[1]);
      if (start.length > numbered[0].length) this.#scan.addText(start.slice(numbered[0].length));
    } else this.isMalformed = true;
  }

  endLine(): void {
    const line = this.#linePrefix;
    this.#linePrefix = "";
    if (this.isMalformed || line === "" || line === "--") return;
    if (line === undefined) this.#scan?.endLine();
    else if (line.startsWith("./")) this.#beginFile(line.slice(2));
    else {
      const file = /^\d+$/.test(line) ? this.#files[Number(line)] : undefined;
      if (file) this.unsearchable.add(file);
      else this.isMalformed = true;
    }
  }

  /** Files must come in the requested order, because stopping early relies on it. Any other order is malformed. */
  #beginFile(relativePath: string): void {
    let file = this.#files[++this.#fileIndex];
    while (file && file.relativePath !== relativePath) file = this.#files[++this.#fileIndex];
    if (!file) {
      this.isMalformed = true;
      return;
    }
    this.#matchesInEarlierFiles += this.#scan?.matches.length ?? 0;
    this.#scan = new FileScan(this.#query, file, this.#batchMatches.limit - this.#matchesInEarlierFiles);
    this.#batchMatches.byFile.set(file, this.#scan.matches);
  }
}
