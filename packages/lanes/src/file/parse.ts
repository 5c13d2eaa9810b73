import { type Document, isAlias, isMap, isNode, isScalar, isSeq, parseDocument } from "yaml";
import type { ParsedFile } from "../config/entry.ts";
import { findSyntaxFault } from "./syntax.ts";
import { errorAt, lineAt, readText } from "./text.ts";

/** A value of the document, and the node at which it is named. */
interface Spot {
  key: unknown;
  value: unknown;
}

/** Reads YAML or JSON. One parser serves both, since `JSON.parse` knows no lines and hides a repeated key. */
export async function parseFile(name: string): Promise<{ data: unknown; file: ParsedFile }> {
  const text = await readText(name);
  const isJson = /\.json$/i.test(name);
  const document = parseDocument(text, {
    schema: isJson ? "json" : "core",
    merge: true,
    stringKeys: true,
    resolveKnownTags: false,
    prettyErrors: false,
  });
  const fault = findSyntaxFault(document, text, isJson);
  if (fault) throw errorAt(name, text, fault.offset, fault.message);

  const file: ParsedFile = {
    name,
    lineOf(key) {
      const node = spotsAlong(document, key).at(-1)?.key;
      return lineAt(text, (isNode(node) && node.range?.[0]) || 0);
    },
    textOf(key) {
      const node = spotsAlong(document, key)[key.length]?.value;
      return isScalar(node) ? node.source : undefined;
    },
  };
  try {
    return { data: document.toJS(), file };
  } catch {
    throw errorAt(name, text, 0, "The aliases expand too far, or a << merges something that is not a mapping.");
  }
}

/** The root, and then a spot for each part of `key`, as far as they exist. */
function spotsAlong(document: Document, key: readonly string[]): Spot[] {
  const spots: Spot[] = [{ key: document.contents, value: document.contents }];
  for (const name of key) {
    const spot = spotIn(document, spots.at(-1)?.value, name);
    if (!spot) break;
    spots.push({ key: spot.key, value: dereference(document, spot.value) });
  }
  return spots;
}

function spotIn(document: Document, parent: unknown, name: string): Spot | undefined {
  if (isSeq(parent)) {
    const item = parent.items[Number(name)];
    return item === undefined ? undefined : { key: item, value: item };
  }
  if (!isMap(parent)) return undefined;
  const pairOf = (wanted: string): Spot | undefined =>
    parent.items.find(({ key }) => isScalar(key) && key.source === wanted);
  const merged = dereference(document, pairOf("<<")?.value);
  const bases = (isSeq(merged) ? merged.items : [merged]).map((base) => dereference(document, base));
  return bases.reduce<Spot | undefined>((found, base) => found ?? spotIn(document, base, name), pairOf(name));
}

function dereference(document: Document, node: unknown): unknown {
  return isAlias(node) ? node.resolve(document) : node;
}
