import { isRecord, show } from "@execenv/core/adapter";
import { Entry, type ParsedFile, suggest } from "./entry.ts";
import { MAX_DEPTH, MAX_VALUES, TOO_DEEP, TOO_MANY_VALUES } from "./limits.ts";
import { isPlainData, type Variables } from "./variables.ts";

/** `null` removes an inherited key of a lane, or of its `options` or another section. Deeper down, as in `env`, it is a value. */
const MAX_REMOVAL_DEPTH = 2;

/** The keys of `policy` whose lists add to the inherited ones, so that adding a rule never drops a protection. */
const ADDITIVE_RULES = ["deny", "readOnly"];

/** A lane with its `extends` resolved. */
interface MergedLane {
  data: unknown;
  /** The mappings that it was merged from: its own first, and then each base. */
  layers: readonly Entry[];
}

/**
 * The configuration with each lane merged over the base that it `extends`. Variables are not replaced yet. An error
 * about an inherited value still gets the line where the value was written.
 */
export function resolveExtends(root: Entry, variables: Variables): Entry {
  const entries = root.at("lanes").fields();
  if (entries.every((lane) => lane.at("extends").value === undefined)) return root;
  const merger = new LaneMerger(root, variables);
  const merged = new Map(entries.map((lane) => [lane.name, merger.resolve(lane, [])]));
  const lanes = Object.fromEntries(Array.from(merged, ([name, { data }]) => [name, data]));
  const { folder, file } = root.origin;
  return new Entry({ ...(root.value as object), lanes }, { folder, file: file && withInheritedKeys(file, merged) });
}

class LaneMerger {
  readonly #root: Entry;
  readonly #variables: Variables;
  /** A cache, keyed by a lane's own mapping, so that a base is merged once, however many lanes extend it. */
  readonly #resolved = new Map<unknown, MergedLane>();
  #copiedValues = 0;

  constructor(root: Entry, variables: Variables) {
    this.#root = root;
    this.#variables = variables;
  }

  /** `children` are the lanes that are being resolved and that extend `lane`, directly or not. */
  resolve(lane: Entry, children: readonly Entry[]): MergedLane {
    const reference = lane.at("extends");
    if (reference.value === undefined) return { data: lane.value, layers: [lane] };
    const cached = this.#resolved.get(lane.value);
    if (cached) return cached;

    const [base, chain] = [this.#findBase(reference), [...children, lane]];
    const start = chain.findIndex(({ value }) => value === base.value);
    if (start !== -1) {
      const names = [...chain.slice(start), base].map(({ name }) => name);
      throw reference.error(`The lanes extend each other in a circle: ${names.join(" → ")}.`);
    }
    const inherited = chain.length < MAX_DEPTH ? this.resolve(base, chain) : undefined;
    if (!inherited || inherited.layers.length >= MAX_DEPTH) {
      throw reference.error(`More than ${MAX_DEPTH} lanes extend each other in a chain.`);
    }
    const merged = { data: this.#merge(inherited.data as object, lane, 1), layers: [lane, ...inherited.layers] };
    this.#resolved.set(lane.value, merged);
    return merged;
  }

  #findBase(reference: Entry): Entry {
    if (isRecord(reference.value)) return reference;
    if (typeof reference.value === "object") throw reference.mismatch("the name of a lane, or a mapping");
    const name = typeof reference.value === "string" ? (this.#variables.expand(reference) as string) : reference.text();
    const base = this.#root.at("lanes", name);
    if (isRecord(base.value)) return base;
    if (base.value !== undefined) throw base.mismatch('a mapping, with "key: value" on each line');
    const names = Object.keys(this.#root.at("lanes").value as object);
    const advice = name.startsWith("x-")
      ? "To extend an x- key, give it an anchor, as in &base, and write *base here."
      : suggest(name, names, "lanes");
    throw reference.error(`There is no lane ${this.#variables.hide(show(name))}. ${advice}`);
  }

  /** Mappings are merged key by key. A scalar replaces the inherited value, and so do most lists. */
  #merge(base: object, own: Entry, depth: number): object {
    if (depth > MAX_DEPTH) throw own.error(TOO_DEEP);
    const merged = new Map<string, unknown>(Object.entries(base));
    this.#copiedValues += merged.size;
    if (this.#copiedValues > MAX_VALUES) throw own.error(TOO_MANY_VALUES);
    for (const field of own.fields()) {
      const { name, value, isBlank } = field;
      const inherited = merged.get(name);
      if (depth === 1 && (name === "extends" || (name === "options" && isBlank))) continue;
      // Only an explicit null removes a key. A bare `policy:` is a mistake, which must not remove the base's policy.
      if (value === null && !isBlank && depth <= MAX_REMOVAL_DEPTH && merged.delete(name)) continue;
      if (isPlainData(inherited) && isPlainData(value)) merged.set(name, this.#merge(inherited, field, depth + 1));
      else if (depth === 2 && own.name === "policy" && ADDITIVE_RULES.includes(name) && Array.isArray(value)) {
        // An inherited `readOnly: true` covers every path already.
        if (inherited === true || inherited === "true") continue;
        const rules = Array.isArray(inherited) ? [...(value as unknown[]), ...(inherited as unknown[])] : value;
        this.#copiedValues += rules.length;
        merged.set(name, rules);
      } else merged.set(name, value);
    }
    return Object.fromEntries(merged);
  }
}

/** The file, changed to look up each key of a lane in the layer that the key comes from. */
function withInheritedKeys(file: ParsedFile, lanes: ReadonlyMap<string, MergedLane>): ParsedFile {
  function writtenAt(key: readonly string[]): readonly string[] {
    const [top, name = "", ...inner] = key;
    const lane = top === "lanes" ? lanes.get(name) : undefined;
    if (!lane || inner.length === 0) return key;
    const [section, list = "", position] = inner;
    if (section === "policy" && ADDITIVE_RULES.includes(list) && position !== undefined) {
      return lane.layers.flatMap((layer) => keysOfItems(layer.at(section, list)))[Number(position)] ?? key;
    }
    const has = (data: unknown, path: string[]): boolean =>
      new Entry(data, { folder: "" }).at(...path).value !== undefined;
    const present = inner.filter((_, index) => has(lane.data, inner.slice(0, index + 1)));
    const layer = lane.layers.find(({ value }) => has(value, present));
    return layer && present.length > 0 ? [...layer.key, ...inner] : key;
  }
  return { ...file, lineOf: (key) => file.lineOf(writtenAt(key)), textOf: (key) => file.textOf(writtenAt(key)) };
}

function keysOfItems({ key, value }: Entry): string[][] {
  return Array.isArray(value) ? value.map((_, index) => [...key, String(index)]) : [];
}
