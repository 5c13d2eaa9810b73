import type { CommonOptions } from "@execenv/core";
import { commonOptionRules, isRecord, type Rule, show } from "@execenv/core/adapter";
import type { OptionKind, OptionTable } from "../adapters/define.ts";
import type { OptionSchema } from "../adapters/lane-type.ts";
import { type Entry, suggest } from "./entry.ts";
import { optionKinds } from "./option-kinds.ts";
import type { Variables } from "./variables.ts";

/** A lane's options, as its adapter takes them. */
export type Options = Readonly<Record<string, unknown>>;

const commonKinds: Record<keyof CommonOptions, OptionKind> = {
  cwd: "string",
  homeDir: "string",
  env: "variables",
  shell: "string",
  init: "string",
  execTimeoutMs: "number",
  connectTimeoutMs: "number",
  leaseMs: "number",
  resume: "object",
  logger: "object",
};

const commonRules = new Map<string, Rule>(Object.entries(commonOptionRules));

/** Every option of a type, the common ones included. */
export function optionTable(schema: OptionSchema): OptionTable {
  return { ...commonKinds, ...schema.options };
}

/** Reads a lane's `options`, and checks them and its `overridable` as far as `schema` allows. */
export function readOptions(lane: Entry, schema: OptionSchema, variables: Variables): Options {
  const given = lane.at("options").fields();
  const refined = schema.refine?.(given.map((option) => option.name));
  const table = new Map(Object.entries({ ...optionTable(schema), ...refined }));
  const names = [...table.keys()];
  const isKnown = (name: string): boolean => table.has(name) || schema.options === undefined;

  const options = new Map<string, unknown>();
  for (const option of given) {
    if (!isKnown(option.name)) throw option.unknown(names);
    const fields = new Map(Object.entries(schema.fields ?? {})).get(option.name);
    const value = fields ? readFields(option, fields) : readOption(option, [table.get(option.name) ?? "any"].flat());
    const problem = commonRules.get(option.name)?.(value);
    if (problem) throw option.error(`It ${variables.hide(problem)}.`);
    options.set(option.name, value);
  }

  const overridable = lane.at("overridable").items();
  const stray = overridable.find((item) => !isKnown(item.text()));
  if (stray) {
    throw stray.error(
      `Unknown option ${variables.hide(show(stray.text()))}. ${suggest(stray.text(), names, "options")}`,
    );
  }

  const missing = schema.required?.find(
    (name) => !options.has(name) && !overridable.some((item) => item.text() === name),
  );
  if (missing !== undefined) throw lane.at("options", missing).error("Missing. This type of lane requires it.");
  return Object.fromEntries(options);
}

/** A value of another shape is left for the adapter to refuse. */
function readFields(entry: Entry, kindsOf: (mapping: Options) => OptionTable): unknown {
  if (Array.isArray(entry.value)) return entry.items().map((item) => readFields(item, kindsOf));
  if (!isRecord(entry.value)) return entry.value;
  const table = new Map(Object.entries(kindsOf(entry.value)));
  return Object.fromEntries(
    entry.fields().map((field) => [field.name, readOption(field, [table.get(field.name) ?? "any"].flat())]),
  );
}

/** Reads a value as the first of `kinds` that fits. */
export function readOption(option: Entry, kinds: readonly OptionKind[]): unknown {
  for (const kind of kinds) {
    const value = optionKinds[kind].read(option);
    if (value !== undefined) return value;
  }
  throw option.mismatch(kinds.map((kind) => optionKinds[kind].description).join(", or "), remedy(option, kinds));
}

function remedy({ value, origin, key }: Entry, kinds: readonly OptionKind[]): string {
  const variable = /^\$\{(\w+)/.exec(origin.file?.textOf(key) ?? "")?.[1];
  if (variable) return `It comes from the variable ${variable}.`;
  const isBareScalar = typeof value === "number" || typeof value === "boolean";
  return isBareScalar && (kinds.includes("string") || kinds.includes("localPath")) ? "Put it in quotes." : "";
}
