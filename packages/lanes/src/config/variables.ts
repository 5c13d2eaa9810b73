import { show } from "@execenv/core/adapter";
import type { Entry } from "./entry.ts";
import { MAX_CHARACTERS, MAX_DEPTH, MAX_VALUES, TOO_DEEP, TOO_MANY_VALUES } from "./limits.ts";

/** Matches the escape `$${`, `${NAME}`, `${NAME:-default}`, or a malformed `${`. */
const PLACEHOLDER = /\$\$\{|\$\{(?:([A-Za-z_]\w*)(?::-((?:(?!\$\{)[^}])*))?\})?/g;
const LITERAL_HINT = "For a literal ${, as in shell text, write $${.";
/** A shorter value is not treated as a secret, since it would match unrelated parts of a message. */
const MIN_HIDDEN_LENGTH = 4;

/** The state of one call of `expand`. */
interface Expansion {
  /** The mappings and lists around the current entry. An object in code may contain itself. */
  ancestors: Set<unknown>;
  values: number;
  characters: number;
}

/** Replaces `${VAR}` in values, and records the values that it has inserted so that errors can hide them. */
export class Variables {
  readonly #values: Readonly<Record<string, string | undefined>>;
  readonly #used = new Map<string, string>();

  constructor(values: Readonly<Record<string, string | undefined>>) {
    this.#values = values;
  }

  /**
   * A copy of an entry's value with every string expanded once. Keys and live objects stay as they are. It throws if
   * the copy would be too deep or too large, so that a configuration in code has the same limits as a file.
   */
  expand(entry: Entry): unknown {
    return this.#expandEntry(entry, { ancestors: new Set(), values: 0, characters: 0 });
  }

  /** The names and values of the variables that have been inserted. */
  get used(): Iterable<readonly [string, string]> {
    return this.#used;
  }

  /** A variable's value. An empty variable counts as unset. */
  get(name: string): string | undefined {
    return (Object.hasOwn(this.#values, name) && this.#values[name]) || undefined;
  }

  hide(message: string): string {
    return hideValues(message, [...this.#used]);
  }

  #expandEntry(entry: Entry, expansion: Expansion): unknown {
    const { value } = entry;
    const { ancestors } = expansion;
    if (typeof value === "string") return this.#expandText(value, entry, expansion);
    const isList = Array.isArray(value);
    if (ancestors.has(value) || !(isList || isPlainData(value))) return value;
    if (ancestors.size >= MAX_DEPTH) throw entry.error(TOO_DEEP);
    expansion.values += isList ? value.length : Object.keys(value).length;
    if (expansion.values > MAX_VALUES) throw entry.error(TOO_MANY_VALUES);

    ancestors.add(value);
    const copy = isList
      ? entry.items().map((item) => this.#expandEntry(item, expansion))
      : Object.fromEntries(entry.fields().map((field) => [field.name, this.#expandEntry(field, expansion)]));
    ancestors.delete(value);
    return copy;
  }

  #expandText(text: string, entry: Entry, expansion: Expansion): string {
    countText(text, entry, expansion);
    return text.replace(PLACEHOLDER, (match, name: string | undefined, fallback: string | undefined) => {
      if (match === "$${") return "${";
      if (name === undefined) {
        throw entry.error(`Has a \${ that is neither \${NAME} nor \${NAME:-default}. ${LITERAL_HINT}`);
      }
      const value = Object.hasOwn(this.#values, name) ? this.#values[name] : undefined;
      if (!value && fallback !== undefined) return fallback;
      if (value === undefined) {
        throw entry.error(`The variable ${name} is not set. Set it, or write \${${name}:-default}. ${LITERAL_HINT}`);
      }
      countText(value, entry, expansion);
      this.#used.set(name, value);
      return value;
    });
  }
}

/** `text` with the name of each variable in place of its value. */
export function hideValues(text: string, variables: readonly (readonly [string, unknown])[]): string {
  return variables
    .flatMap(([name, value]) => (typeof value === "string" ? [[`\${${name}}`, value] as const] : []))
    .filter(([, value]) => value.length >= MIN_HIDDEN_LENGTH && value !== "true" && value !== "false")
    .sort(([, left], [, right]) => right.length - left.length)
    .reduce((rest, [name, value]) => rest.replaceAll(value, name).replaceAll(escaped(value), name), text);
}

function countText(text: string, entry: Entry, expansion: Expansion): void {
  expansion.characters += text.length;
  if (expansion.characters <= MAX_CHARACTERS) return;
  const limit = `${MAX_CHARACTERS / 1024 / 1024} MiB`;
  throw entry.error(`With its aliases and variables written out, the configuration has more than ${limit} of text.`);
}

function escaped(value: string): string {
  return show(value).slice(1, -1);
}

/** Whether an object may be copied. An object with methods, such as a logger, must keep its identity. */
export function isPlainData(value: unknown): value is object {
  if (typeof value !== "object" || value === null) return false;
  const prototype: unknown = Object.getPrototypeOf(value);
  const isPlain = prototype === Object.prototype || prototype === null;
  return isPlain && Object.values(value).every((field) => typeof field !== "function");
}
