import { isUint8Array } from "node:util/types";
import { encodeName } from "../paths/names.ts";
import { show, typeName } from "../show.ts";

/** Judges one value. It answers `undefined`, or the rest of a sentence: `must be true or false, not "yes"`. */
export type Rule = (value: unknown) => string | undefined;

/** A rule for each key of `T`, so that the compiler sees an option that has none. */
export type Rules<T> = { readonly [Key in keyof T]-?: Rule };

/** Linux's bound on one argument or `NAME=value`, with its NUL. */
const MAX_ARGUMENT_BYTES = 128 * 1024;
const VARIABLE_NAME = /^[A-Za-z_][A-Za-z0-9_]*$/;
const STRAY_SURROGATE = /[\ud800-\udc7f\udd00-\udfff]/u;

/** A rule from a test. Its message shows the value that was received, so it is not for secrets. */
export function expecting(description: string, test: (value: unknown) => boolean): Rule {
  return (value) => (test(value) ? undefined : `must be ${description}, not ${show(value)}`);
}

/** Whether a value is an object of keys, and no list, map or the like. */
export function isRecord(value: unknown): value is Record<string, unknown> {
  return Object.prototype.toString.call(value) === "[object Object]";
}

export function isVariableName(name: string): boolean {
  return VARIABLE_NAME.test(name);
}

/** Whether `text` has more than `limit` bytes, without encoding what is far below it. */
export function exceeds(text: string, limit: number): boolean {
  return text.length * 3 > limit && encodeName(text).length > limit;
}

const string: Rule = (value) => {
  if (typeof value !== "string") return `must be a string, not ${typeName(value)}`;
  return value.includes("\0") ? "must not contain a NUL" : undefined;
};

const text: Rule = (value) => (value === "" ? "must not be empty" : string(value));

const argument: Rule = (value) =>
  string(value) ??
  (exceeds(value as string, MAX_ARGUMENT_BYTES - 1)
    ? "must be under 128 KiB; pass more in a file or stdin"
    : undefined);

const listOf =
  (item: Rule): Rule =>
  (value) => {
    if (!Array.isArray(value)) return `must be a list, not ${typeName(value)}`;
    for (const [index, entry] of value.entries()) {
      const problem = item(entry);
      if (problem) return `has an entry (at index ${index}) that ${problem}`;
    }
    return undefined;
  };

/** The rules that options share. Those for text never show the value, which may be a secret. */
export const rules = {
  /** Any string without a NUL. */
  string,
  /** A string that is not empty. */
  text,
  listOf,
  /** A name that has exactly one sequence of bytes. */
  path: (value: unknown): string | undefined =>
    text(value) ?? (STRAY_SURROGATE.test(value as string) ? "must not contain half of a surrogate pair" : undefined),
  /** A program and its arguments. */
  argv: (value: unknown): string | undefined =>
    listOf(argument)(value) ?? ((value as string[])[0] ? undefined : "must start with the name of a program"),
  /** Text or bytes. */
  content: (value: unknown): string | undefined =>
    typeof value === "string" || isUint8Array(value)
      ? undefined
      : `must be a string or a Uint8Array, not ${typeName(value)}`,
  variables: (value: unknown): string | undefined => {
    if (!isRecord(value)) return `must be an object of strings, not ${typeName(value)}`;
    for (const [name, entry] of Object.entries(value)) {
      // What follows a stray "=" may be a secret.
      if (!isVariableName(name)) return `has ${show(name.replace(/=.*/s, "=…"))}, a name that a shell cannot export`;
      const problem = entry === null ? undefined : (string(entry) ?? argument(`${name}=${entry as string}`));
      if (problem) return `has a value for ${name} that ${problem}`;
    }
    return undefined;
  },
  boolean: expecting("true or false", (value) => typeof value === "boolean"),
  callback: expecting("a function", (value) => typeof value === "function"),
  duration: expecting(
    "a positive, finite number of milliseconds",
    (value) => Number.isFinite(value) && Number(value) > 0,
  ),
  abortSignal: expecting("an AbortSignal", (value) => value instanceof AbortSignal),
  integer: (min: number, max: number = Number.MAX_SAFE_INTEGER): Rule =>
    expecting(
      max === Number.MAX_SAFE_INTEGER ? `a whole number of at least ${min}` : `a whole number from ${min} to ${max}`,
      (value) => Number.isInteger(value) && Number(value) >= min && Number(value) <= max,
    ),
  oneOf: (...choices: readonly unknown[]): Rule =>
    expecting(choices.map(show).join(" or "), (value) => choices.includes(value)),
} as const;
