import { type Alias, isAlias, isMap, isScalar, isSeq, type Node, type Scalar, type YAMLMap, type YAMLSeq } from "yaml";
import { MAX_DEPTH, MAX_VALUES, TOO_DEEP } from "../config/limits.ts";
import { parseErrorAt, QUOTE_IT } from "./syntax.ts";

/** A value of the file. An alias shares the `Value` of its anchor. */
export interface Value {
  data: unknown;
  /** A scalar as it was typed. */
  source?: string | undefined;
  /** A mapping's values by key, or a list's by index. */
  children?: ReadonlyMap<string, Child>;
  /** How many values it holds, itself included, with each alias written out. */
  size: number;
  /** How many levels of mappings and lists it has. */
  depth: number;
}

interface Child {
  /** Where its key, or the list's item, is in the file. */
  offset: number;
  value: Value;
}

const NOTHING: Value = { data: null, size: 1, depth: 0 };
const TOO_MANY = `The aliases expand too far: to more than ${MAX_VALUES} values.`;

/**
 * Resolves aliases and `<<` merges in one pass, and throws a `ParseError` for a repeated key or a bad alias. The
 * library's own `toJS` searches the whole document for each alias, and keeps no positions.
 */
export function readValues(root: unknown): Value {
  return new ValueReader().read(root, 0);
}

class ValueReader {
  /** The latest anchor of each name. It has no value while its content is being read. */
  readonly #anchors = new Map<string, { value?: Value }>();
  #count = 0;

  /** `level` is the number of mappings and lists around the node. */
  read(node: unknown, level: number): Value {
    if (isAlias(node)) return this.#resolve(node, level);
    if (!isScalar(node) && !isMap(node) && !isSeq(node)) return NOTHING;
    const anchor: { value?: Value } = {};
    if (node.anchor) this.#anchors.set(node.anchor, anchor);
    if (isScalar(node)) anchor.value = { data: node.value, source: node.source, size: 1, depth: 0 };
    else if (level >= MAX_DEPTH) throw parseErrorAt(node, TOO_DEEP);
    else anchor.value = isMap(node) ? this.#readMapping(node, level + 1) : this.#readList(node, level + 1);
    return anchor.value;
  }

  #resolve(alias: Alias, level: number): Value {
    const anchor = this.#anchors.get(alias.source);
    if (!anchor)
      throw parseErrorAt(alias, `A value that starts with * is an alias, and this one has no anchor. ${QUOTE_IT}`);
    if (!anchor.value) throw parseErrorAt(alias, "An alias is inside its own anchor.");
    if (level + anchor.value.depth > MAX_DEPTH) throw parseErrorAt(alias, TOO_DEEP);
    this.#count += anchor.value.size;
    if (this.#count > MAX_VALUES) throw parseErrorAt(alias, TOO_MANY);
    return anchor.value;
  }

  #readList({ items }: YAMLSeq, level: number): Value {
    const children = new Map(items.map((item, index) => [String(index), this.#readChild(item, item, level)]));
    const data = Array.from(children.values(), ({ value }) => value.data);
    return collection(data, children);
  }

  #readMapping({ items }: YAMLMap, level: number): Value {
    const children = new Map<string, Child>();
    const ownKeys = new Set<string>();
    for (const pair of items) {
      // The parser has refused every key that is not a string. A key may still have an anchor, so it is read like a value.
      const key = pair.key as Scalar<string>;
      const name = String(this.read(key, level).data);
      if (ownKeys.has(name)) {
        // Only its start is shown, since after a typo such as `password:hunter2` the value is part of the key.
        throw parseErrorAt(key, `The key ${/^(?:<<|[\w.-]*)/.exec(name)?.[0]} is here for the second time. Keep one.`);
      }
      ownKeys.add(name);
      const child = this.#readChild(key, pair.value, level);
      if (name === "<<" && key.type === "PLAIN") merge(child.value, children, key);
      else children.set(name, child);
    }
    const data = Object.fromEntries(Array.from(children, ([name, { value }]) => [name, value.data]));
    return collection(data, children);
  }

  #readChild(key: unknown, node: unknown, level: number): Child {
    return { offset: (key as Node | null)?.range?.[0] ?? 0, value: this.read(node, level) };
  }
}

/** Adds the keys of a mapping, or of each in a list, that `children` lacks. */
function merge(merged: Value, children: Map<string, Child>, key: Node): void {
  const isList = Array.isArray(merged.data);
  for (const base of isList ? Array.from(merged.children?.values() ?? [], ({ value }) => value) : [merged]) {
    if (!base.children || Array.isArray(base.data))
      throw parseErrorAt(key, "A << merges something that is not a mapping.");
    for (const [name, child] of base.children) if (!children.has(name)) children.set(name, child);
  }
}

function collection(data: unknown, children: ReadonlyMap<string, Child>): Value {
  let [size, depth] = [1, 1];
  for (const { value } of children.values()) {
    size += value.size;
    depth = Math.max(depth, value.depth + 1);
  }
  return { data, children, size, depth };
}
