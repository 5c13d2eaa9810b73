import { resolve } from "node:path";
import { isRecord } from "@execenv/core/adapter";
import type { Entry } from "./entry.ts";

interface Kind {
  description: string;
  /** The value for the adapter, or `undefined` if the entry is not of this kind. */
  read(entry: Entry): unknown;
}

const DECIMAL = /^-?\d+(?:\.\d+)?$/;

/** How each kind of option is read. */
export const optionKinds = {
  string: {
    description: "a string",
    read: ({ value }: Entry): unknown => (typeof value === "string" ? value : undefined),
  },
  number: {
    description: "a number",
    read({ value }: Entry): unknown {
      if (typeof value === "string") return DECIMAL.test(value) ? Number(value) : undefined;
      return typeof value === "number" ? value : undefined;
    },
  },
  boolean: {
    description: "true or false",
    read: ({ value }: Entry): unknown => [true, false].find((choice) => value === choice || value === String(choice)),
  },
  localPath: {
    description: "a path",
    read: (entry: Entry): unknown => (typeof entry.value === "string" ? localPath(entry) : undefined),
  },
  strings: listOf("a list of strings", (item) => item.text()),
  localPaths: listOf("a list of paths", localPath),
  argv: listOf("a list of a program and its arguments", (item, index) =>
    index === 0 && item.text().includes("/") ? localPath(item) : item.text(),
  ),
  variables: {
    description: "a mapping of names to values",
    read: (entry: Entry): unknown =>
      isRecord(entry.value)
        ? Object.fromEntries(entry.fields().map((field) => [field.name, variableValue(field)]))
        : undefined,
  },
  object: {
    description: "an object given in code",
    read: ({ value, origin }: Entry): unknown => (!origin.file && typeof value === "object" && value) || undefined,
  },
  any: { description: "anything", read: ({ value }: Entry): unknown => value },
} satisfies Record<string, Kind>;

function listOf(description: string, readItem: (item: Entry, index: number) => string): Kind {
  return { description, read: (entry) => (Array.isArray(entry.value) ? entry.items().map(readItem) : undefined) };
}

function localPath(entry: Entry): string {
  const path = entry.text();
  // The adapter expands `~`, and refuses an empty path or a key's content, which a prefix would disguise.
  return /^$|^~(?:\/|$)|\n/.test(path) ? path : resolve(entry.origin.folder, path);
}

function variableValue(entry: Entry): string | null {
  if (entry.value !== null) return entry.text();
  if (entry.origin.file?.textOf(entry.key) !== "") return null;
  throw entry.error('Has no value. Write "" for an empty variable, or null to unset it.');
}
