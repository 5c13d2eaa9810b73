import type { ParsedFile } from "../config/entry.ts";
import { readDocument } from "./document.ts";
import { checkSyntax, SyntaxFault } from "./syntax.ts";
import { errorAt, lineAt, readText } from "./text.ts";
import { readValues, type Value } from "./values.ts";

/** Reads YAML or JSON. One parser serves both, since `JSON.parse` knows no lines and hides a repeated key. */
export async function parseFile(name: string): Promise<{ data: unknown; file: ParsedFile }> {
  const text = await readText(name);
  const { root, rootOffset } = parseText(name, text);

  const file: ParsedFile = {
    name,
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
    throw thrown instanceof SyntaxFault ? errorAt(name, text, thrown.offset, thrown.message) : thrown;
  }
}
