import { EnvError, type FileInfo, pathRules } from "@execenv/core";
import { decodeName } from "@execenv/core/adapter";

/** Far longer than any path. It keeps a target that never terminates an entry from filling our memory. */
const MAX_ENTRY_BYTES = 1024 * 1024;
const FOLDER_HEADING = "in ";
const rules = pathRules("posix");
const KIND_OF_LETTER: Readonly<Record<string, FileInfo["kind"]>> = { f: "file", d: "directory", l: "symlink" };
const KIND_OF_TYPE: Readonly<Record<number, FileInfo["kind"]>> = { 8: "file", 4: "directory", 10: "symlink" };

/** An entry as `print_entries` in shell/files/inspect.sh prints it. Its path is relative to the listed folder. */
type PrintedEntry = Omit<FileInfo, "name">;

function parseFindEntry(text: string): PrintedEntry {
  const pattern = /^(.) ([0-7]+) (\d+) (-?\d+)\.(\d{3})\d* (.*)$/s;
  const [, letter = "", mode = "", size, seconds, milliseconds, path = ""] = match(pattern, text);
  const mtimeMs = Number(seconds) * 1000 + Number(milliseconds);
  return { path, kind: KIND_OF_LETTER[letter] ?? "other", size: Number(size), mtimeMs, mode: Number.parseInt(mode, 8) };
}

function parseStatEntry(text: string): PrintedEntry {
  const [, hexMode = "", size, seconds, path = ""] = match(/^([\da-f]+) (\d+) (-?\d+) (?:\.\/)?(.*)$/is, text);
  const typeAndMode = Number.parseInt(hexMode, 16);
  const kind = KIND_OF_TYPE[typeAndMode >> 12] ?? "other";
  return { path, kind, size: Number(size), mtimeMs: Number(seconds) * 1000, mode: typeAndMode & 0o7777 };
}

/** Parses directory entries while they are still arriving. An entry with an empty name is `root` itself. */
export class EntryParser {
  readonly entries: FileInfo[] = [];
  readonly #gnuFind: boolean;
  readonly #root: string;
  /** The folder that the next names are relative to. `walk_by_folder` changes it by printing a heading. */
  #folder: string;
  #unparsed: Buffer = Buffer.alloc(0);

  constructor(gnuFind: boolean, root: string) {
    this.#gnuFind = gnuFind;
    this.#root = root;
    this.#folder = root;
  }

  push(chunk: Buffer): void {
    const [terminator, parse] = this.#gnuFind ? ["\0", parseFindEntry] : ["//\n", parseStatEntry];
    const bytes = this.#unparsed.length > 0 ? Buffer.concat([this.#unparsed, chunk]) : chunk;
    const end = bytes.lastIndexOf(terminator);
    this.#unparsed = end === -1 ? bytes : bytes.subarray(end + terminator.length);
    if (this.#unparsed.length > MAX_ENTRY_BYTES) throw unknownFormat();
    if (end === -1) return;
    for (const text of decodeName(bytes.subarray(0, end)).split(terminator)) {
      if (text.startsWith(FOLDER_HEADING)) this.#folder = rules.anchor(this.#root, text.slice(FOLDER_HEADING.length));
      else this.entries.push(toFileInfo(this.#folder, parse(text)));
    }
  }
}

/** Parses the output of the shell's `describe`. */
export function parseSingleEntry(gnuFind: boolean, path: string, output: Buffer): FileInfo {
  const parser = new EntryParser(gnuFind, path);
  parser.push(output);
  const [info] = parser.entries;
  if (!info) throw unknownFormat();
  return info;
}

function toFileInfo(folder: string, { path: relative, kind, size, mtimeMs, mode }: PrintedEntry): FileInfo {
  const path = relative === "" ? folder : rules.anchor(folder, relative);
  const name = relative === "" ? rules.name(folder) : relative.slice(relative.lastIndexOf("/") + 1);
  return { name, path, kind, size, mtimeMs, mode };
}

function match(pattern: RegExp, text: string): RegExpExecArray {
  const found = pattern.exec(text);
  if (!found) throw unknownFormat();
  return found;
}

function unknownFormat(): EnvError {
  return new EnvError("unknown", "The target's find or stat printed an entry in an unknown format.");
}
