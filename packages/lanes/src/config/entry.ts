import { ConfigError, type ConfigErrorCode } from "@execenv/core";
import { isRecord, nearest, printable, show, typeName } from "@execenv/core/adapter";

const MAX_LISTED = 100;

/** Where a configuration came from. */
interface Origin {
  /** Where relative paths start. */
  folder: string;
  file?: ParsedFile | undefined;
}

/** A configuration file, and the positions and source text of its values. */
export interface ParsedFile {
  /** The path as the caller wrote it. */
  name: string;
  /** The absolute path. Links in it are not resolved. */
  path: string;
  /** The hash of the bytes that were parsed. */
  sha256: string;
  /** The line of a key, or if the key is absent, of its nearest ancestor. */
  lineOf(key: readonly string[]): number;
  /** A scalar as it was typed: `1.10` or `007`, which as numbers would lose digits. */
  textOf(key: readonly string[]): string | undefined;
}

/** A value of a configuration together with its key and file, so that an error can say where the value is. */
export class Entry {
  readonly value: unknown;
  readonly origin: Origin;
  readonly key: readonly string[];

  constructor(value: unknown, origin: Origin, key: readonly string[] = []) {
    this.value = value;
    this.origin = origin;
    this.key = key;
  }

  get name(): string {
    return this.key.at(-1) ?? "";
  }

  /** Whether the file has nothing after the key's colon. YAML reads that as null. */
  get isBlank(): boolean {
    return this.value === null && this.origin.file?.textOf(this.key) === "";
  }

  /** The entry at `key` below this entry, whether or not it has a value. */
  at(...key: readonly string[]): Entry {
    return new Entry(key.reduce(ownValue, this.value), this.origin, [...this.key, ...key]);
  }

  /** The entries of a mapping. An absent or empty value has none. */
  fields(): Entry[] {
    if (this.value === undefined || this.value === null) return [];
    if (!isRecord(this.value)) throw this.mismatch('a mapping, with "key: value" on each line');
    return Object.keys(this.value)
      .map((name) => this.at(name))
      .filter((field) => field.value !== undefined);
  }

  /** The entries of a list. An absent or empty value has none. */
  items(): Entry[] {
    if (this.value === undefined || this.value === null) return [];
    if (!Array.isArray(this.value)) throw this.mismatch("a list");
    return Array.from(this.value, (_, index) => this.at(String(index)));
  }

  /** A scalar as text. A number or a boolean counts as the characters that were typed. */
  text(): string {
    if (typeof this.value === "string") return this.value;
    if (typeof this.value !== "number" && typeof this.value !== "boolean") throw this.mismatch("a string");
    return this.origin.file?.textOf(this.key) ?? String(this.value);
  }

  /** The error for a value of the wrong kind. It never shows the value, which may be a secret. */
  mismatch(expected: string, hint = ""): ConfigError {
    if (this.value === undefined) return this.error(`Missing. It must be ${expected}.`);
    const found = this.value === null || this.value === "" ? "empty" : isRecord(this.value) ? "a mapping" : undefined;
    return this.error(`Must be ${expected}, not ${found ?? typeName(this.value)}. ${hint}`.trimEnd());
  }

  /** The error for a key that is not among `known`. */
  unknown(known: readonly string[]): ConfigError {
    return this.error(`Unknown key. ${suggest(this.name, known, "keys")}`);
  }

  /** The error for a key that was written one level too high. */
  misplaced(parent: string): ConfigError {
    return this.error(`Unknown key here. It belongs under "${parent}".`);
  }

  error(message: string, code: ConfigErrorCode = "config.invalid", cause?: unknown): ConfigError {
    const { file } = this.origin;
    const key = this.key.map(withoutStrayValue);
    const place = [file && `${file.name}:${file.lineOf(this.key)}`, key.join(".")].filter(Boolean);
    return new ConfigError(code, printable([...place, message].join(": ")), { key, cause });
  }
}

/** A sentence that gives the nearest of `known`, or else lists them. */
export function suggest(name: string, known: readonly string[], plural: string): string {
  const match = nearest(name, known);
  if (match !== undefined) return `Did you mean ${show(match)}?`;
  const rest = known.length > MAX_LISTED ? ` and ${known.length - MAX_LISTED} more` : "";
  return `The ${plural} are ${known.slice(0, MAX_LISTED).join(", ")}${rest}.`;
}

function ownValue(parent: unknown, name: string): unknown {
  const holds = typeof parent === "object" && parent !== null && Object.hasOwn(parent, name);
  return holds ? (parent as Record<string, unknown>)[name] : undefined;
}

/** After a typo such as `password:hunter2` or `TOKEN=abc`, the value is part of the key, and must be cut off. */
export function withoutStrayValue(name: string): string {
  return name.replace(/([:=\s]).+/s, "$1…");
}
