import { createHash } from "node:crypto";
import { resolve } from "node:path";
import type { ParsedFile } from "../config/entry.ts";
import { readDocument } from "./document.ts";
import { checkSyntax, ParseError } from "./syntax.ts";
import { decodeText, errorAt, lineAt, readBytes } from "./text.ts";
import { readValues, type Value } from "./values.ts";

/** Reads YAML or JSON. One parser serves both, since `JSON.parse` reports no line numbers and ignores a repeated key. */
export async function parseFile(name: string): Promise<{ data: unknown; file: ParsedFile }> {
  const bytes = await readBytes(name);
  const text = decodeText(name, bytes);
  const { root, rootOffset } = parseText(name, text);

  const file: ParsedFile = {
    name,
    path: resolve(name),
    sha256: createHash("sha256").update(bytes).digest("hex"),
    lineOf(key) {
      let spot = { offset: rootOffset, value: root };
      for (const part of key) {
        const child = spot.value.children?.get(part);
        if (!child) break;
        spot = child;
      }
      return lineAt(text, spot.offset);
    },
    textOf: (key) => key.reduce<Value | undefined>((value, part) => value?.children?.get(part)?.value, root)?.source,
  };
  return { data: root.data, file };
}

function parseText(name: string, text: string): { root: Value; rootOffset: number } {
  const isJson = /\.json$/i.test(name);
  try {
    const document = readDocument(text, isJson);
    checkSyntax(document, text, isJson);
    return { root: readValues(document.contents), rootOffset: document.contents?.range?.[0] ?? 0 };
  } catch (thrown) {
    throw thrown instanceof ParseError ? errorAt(name, text, thrown.offset, thrown.message) : thrown;
  }
}
