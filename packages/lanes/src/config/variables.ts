import { show } from "@execenv/core/adapter";
import type { Entry } from "./entry.ts";

const PLACEHOLDER = /\$\$\{|\$\{(?:([A-Za-z_]\w*)(?::-((?:(?!\$\{)[^}])*))?\})?/g;
const LITERAL_HINT = "For a literal ${, as in shell text, write $${.";
/** A shorter value is no secret, and would match all over a message. */
const MIN_HIDDEN_LENGTH = 4;

/** Replaces `${VAR}` in values, and remembers what it put in so that errors can leave that out. */
export class Variables {
  readonly #values: Readonly<Record<string, string | undefined>>;
  readonly #used = new Map<string, string>();

  constructor(values: Readonly<Record<string, string | undefined>>) {
    this.#values = values;
  }

  /** A copy of an entry's value with every string expanded once. Keys and live objects stay as they are. */
  expand(entry: Entry, ancestors: readonly unknown[] = []): unknown {
    const { value } = entry;
    if (typeof value === "string") return this.#expandText(value, entry);
    if (ancestors.includes(value)) return value;
    const inner = (child: Entry): unknown => this.expand(child, [...ancestors, value]);
    if (Array.isArray(value)) return entry.items().map(inner);
    return isPlainData(value) ? Object.fromEntries(entry.fields().map((field) => [field.name, inner(field)])) : value;
  }

  /** The names and values that have been put in. */
  get used(): Iterable<readonly [string, string]> {
    return this.#used;
  }

  /** An empty one counts as unset. */
  get(name: string): string | undefined {
    return (Object.hasOwn(this.#values, name) && this.#values[name]) || undefined;
  }

  hide(message: string): string {
    return hideValues(message, [...this.#used]);
  }

  #expandText(text: string, entry: Entry): string {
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

function escaped(value: string): string {
  return show(value).slice(1, -1);
}

/** An object with methods, such as a logger, must keep its identity. */
function isPlainData(value: unknown): boolean {
  if (typeof value !== "object" || value === null) return false;
  const prototype: unknown = Object.getPrototypeOf(value);
  const isPlain = prototype === Object.prototype || prototype === null;
  return isPlain && Object.values(value).every((field) => typeof field !== "function");
}
