import { FileScan } from "./file-scan.ts";
import type { LineSink } from "./line-splitter.ts";
import type { Findings, Query, SearchedFile } from "./query.ts";

/** Far above any path, so that a target which never ends a line cannot fill our memory. */
const MAX_HEADING_LENGTH = 64 * 1024;
const NUMBERED = /^(\d+)[:-]/;

/** Reads what `search.sh` prints, and hands each file's lines to a scan. */
export class SieveOutput implements LineSink {
  /** Set by a line of no known form. */
  garbled = false;
  readonly #query: Query;
  readonly #findings: Findings;
  readonly #files: readonly SearchedFile[];
  #fileIndex = -1;
  #scan: FileScan | undefined;
  #foundEarlier = 0;
  /** The line so far, until it turns out to be a file's. */
  #start: string | undefined = "";
  /** What the script prints in place of lines if some files cannot be searched. */
  readonly unfit = new Set<SearchedFile>();

  constructor(query: Query, files: readonly SearchedFile[], findings: Findings) {
    this.#query = query;
    this.#files = files;
    this.#findings = findings;
  }

  get hasEnough(): boolean {
    const room = this.#findings.limit - this.#foundEarlier;
    return room <= 0 || (this.#scan !== undefined && this.#scan.isDone && this.#scan.matches.length >= room);
  }

  addText(piece: string): void {
    if (this.garbled) return;
    if (this.#start === undefined) return this.#scan?.addText(piece);
    const start = this.#start + piece;
    const numbered = NUMBERED.exec(start);
    if (!numbered) {
      this.#start = start;
      this.garbled = start.length > MAX_HEADING_LENGTH;
    } else if (this.#scan && Number(numbered[1]) >= this.#scan.line) {
      this.#start = undefined;
      this.#scan.line = Number(numbered[1]);
      if (start.length > numbered[0].length) this.#scan.addText(start.slice(numbered[0].length));
    } else this.garbled = true;
  }

  endLine(): void {
    const line = this.#start;
    this.#start = "";
    if (this.garbled || line === "" || line === "--") return;
    if (line === undefined) this.#scan?.endLine();
    else if (line.startsWith("./")) this.#beginFile(line.slice(2));
    else {
      const file = /^\d+$/.test(line) ? this.#files[Number(line)] : undefined;
      if (file) this.unfit.add(file);
      else this.garbled = true;
    }
  }

  /** Files come in the order of asking. An early stop relies on that, so any other is garbled. */
  #beginFile(relativePath: string): void {
    let file = this.#files[++this.#fileIndex];
    while (file && file.relativePath !== relativePath) file = this.#files[++this.#fileIndex];
    if (!file) {
      this.garbled = true;
      return;
    }
    this.#foundEarlier += this.#scan?.matches.length ?? 0;
    this.#scan = new FileScan(this.#query, file, this.#findings.limit - this.#foundEarlier);
    this.#findings.set(file, this.#scan.matches);
  }
}
