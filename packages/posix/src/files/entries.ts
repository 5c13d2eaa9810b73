import { EnvError, type FileInfo, pathRules } from "@execenv/core";
import { decodeName } from "@execenv/core/adapter";

/** Far longer than any path. It keeps a target that never terminates an entry from filling our memory. */
const MAX_ENTRY_BYTES = 1024 * 1024;
const FOLDER_HEADING = "in ";
const rules = pathRules("posix");
const KIND_OF_LETTER: Readonly<Record<string, FileInfo["kind"]>> = { f: "file", d: "directory", l: "symlink" };
const KIND_OF_TYPE: Readonly<Record<number, FileInfo["kind"]>> = { 8: "file", 4: "directory", 10: "symlink" };

/** One of the two output formats of `print_entries` in shell/files/inspect.sh. */
interface EntryFormat {
  terminator: string;
  parse(text: string, root: string): FileInfo;
}

const FIND_FORMAT: EntryFormat = {
  terminator: "\0",
  parse(text, root) {
    const [, letter = "", mode = "", size, seconds, fraction = "", name = ""] = match(
      /^(.) ([0-7]+) (\d+) (-?\d+)\.(\d{3})\d* (.*)$/s,
      text,
    );
    const mtimeMs = Number(seconds) * 1000 + Number(fraction);
    return entry(root, name, KIND_OF_LETTER[letter], Number(size), mtimeMs, Number.parseInt(mode, 8));
  },
};

const STAT_FORMAT: EntryFormat = {
  terminator: "//\n",
  parse(text, root) {
    const [, hexMode = "", size, seconds, name = ""] = match(/^([\da-f]+) (\d+) (-?\d+) (?:\.\/)?(.*)$/is, text);
    const mode = Number.parseInt(hexMode, 16);
    return entry(root, name, KIND_OF_TYPE[mode >> 12], Number(size), Number(seconds) * 1000, mode & 0o7777);
  },
};

/** Parses directory entries while they are still arriving. An entry with an empty name is `root` itself. */
export class EntryParser {
  readonly entries: FileInfo[] = [];
  readonly #format: EntryFormat;
  readonly #root: string;
  /** The folder that the next names are relative to. `walk_by_folder` changes it by printing a heading. */
  #folder: string;
  #unparsed: Buffer = Buffer.alloc(0);

  constructor(gnuFind: boolean, root: string) {
    this.#format = gnuFind ? FIND_FORMAT : STAT_FORMAT;
    this.#root = root;
    this.#folder = root;
  }

  push(chunk: Buffer): void {
    const { terminator } = this.#format;
    const bytes = this.#unparsed.length > 0 ? Buffer.concat([this.#unparsed, chunk]) : chunk;
    const end = bytes.lastIndexOf(terminator);
    this.#unparsed = end === -1 ? bytes : bytes.subarray(end + terminator.length);
    if (this.#unparsed.length > MAX_ENTRY_BYTES) throw unknownFormat();
    if (end === -1) return;
    for (const text of decodeName(bytes.subarray(0, end)).split(terminator)) {
      if (text.startsWith(FOLDER_HEADING)) this.#folder = rules.anchor(this.#root, text.slice(FOLDER_HEADING.length));
      else this.entries.push(this.#format.parse(text, this.#folder));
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

function entry(
  root: string,
  relative: string,
  kind: FileInfo["kind"] | undefined,
  size: number,
  mtimeMs: number,
  mode: number,
): FileInfo {
  const path = relative === "" ? root : rules.anchor(root, relative);
  const name = relative === "" ? rules.name(root) : relative.slice(relative.lastIndexOf("/") + 1);
  return { name, path, kind: kind ?? "other", size, mtimeMs, mode };
}

function match(pattern: RegExp, text: string): RegExpExecArray {
  const found = pattern.exec(text);
  if (!found) throw unknownFormat();
  return found;
}

function unknownFormat(): EnvError {
  return new EnvError("unknown", "The target's find or stat printed an entry in an unknown format.");
}
