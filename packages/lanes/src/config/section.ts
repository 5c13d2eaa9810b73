import { isRecord, type Rule } from "@execenv/core/adapter";
import type { OptionKind } from "../adapters/define.ts";
import type { Entry } from "./entry.ts";
import { readOption } from "./options.ts";
import type { Variables } from "./variables.ts";

/** A part of a lane, such as its `pool`. */
export interface Section<Shape> {
  example: string;
  /** How each key is read, and what its value must be beyond that. */
  fields: { readonly [Key in keyof Shape]-?: { kinds: readonly OptionKind[]; rule?: Rule } };
}

/** One that is left empty is an error, since a reader of the file would take it to be in force. */
export function readSection<Shape>(
  entry: Entry,
  { example, fields }: Section<Shape>,
  variables: Variables,
): Partial<Shape> | undefined {
  if (entry.value === undefined) return undefined;
  if (!isRecord(entry.value)) throw entry.mismatch(`a mapping, such as "${example}"`);
  const table = new Map(Object.entries<{ kinds: readonly OptionKind[]; rule?: Rule }>(fields));
  const values = entry.fields().map((field) => {
    const { kinds, rule } = table.get(field.name) ?? {};
    if (!kinds) throw field.unknown([...table.keys()]);
    const value = readOption(field, kinds);
    const problem = rule?.(value);
    if (problem) throw field.error(`It ${variables.hide(problem)}.`);
    return [field.name, value];
  });
  return Object.fromEntries(values) as Partial<Shape>;
}
