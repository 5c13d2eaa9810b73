import type { CharacterSet } from "./character-set.ts";
import { type Expression, itemsOf } from "./expression.ts";
import { asciiMembers, nonAsciiMembers } from "./prefilter-characters.ts";

/** Limits the prefilter's length, because some C libraries are slow on long patterns. */
const MAX_ATOMS = 32;

/** A grep pattern for one character. With `starred`, it is followed by `*`. */
interface Atom {
  text: string;
  starred: boolean;
  /** An estimate, in bits, of how selective the atom is. Higher means that fewer lines match. */
  rarity: number;
}

interface Prefilter {
  text: string;
  rarity: number;
}

const MATCH_EVERY_LINE: Prefilter = { text: "", rarity: 0 };

/**
 * Builds a `grep -E` pattern that accepts at least every line that `expression` matches. It is the most selective run
 * of characters that every match must contain, or "" if there is none. It lists characters explicitly, with no dot,
 * range or negation, so that it means the same to every grep in every locale. (toybox's grep always uses UTF-8.)
 */
export function grepPrefilter(expression: Expression): string {
  return prefilterOf(expression).text;
}

function prefilterOf(expression: Expression): Prefilter {
  if (expression.type === "choice") {
    const branches = expression.branches.map(prefilterOf);
    const rarity = Math.min(...branches.map((branch) => branch.rarity));
    return rarity === 0 ? MATCH_EVERY_LINE : { text: branches.map(({ text }) => text).join("|"), rarity };
  }
  const candidates: Prefilter[] = [];
  let run: Atom[] = [];
  for (const item of itemsOf(expression)) {
    const atoms = atomsOf(item);
    if (atoms) run.push(...atoms);
    else {
      candidates.push(join(run));
      run = [];
      if (item.type === "choice") candidates.push(prefilterOf(item));
      if (item.type === "repeat" && item.min > 0) candidates.push(prefilterOf(item.item));
    }
  }
  return candidates.reduce((best, next) => (next.rarity > best.rarity ? next : best), join(run));
}

function atomsOf(item: Expression): Atom[] | undefined {
  if (item.type === "assertion") return [];
  const { item: repeated, min, max } = item.type === "repeat" ? item : { item, min: 1, max: 1 };
  const atom = repeated.type === "set" ? atomOf(repeated.set) : undefined;
  if (!atom) return undefined;
  const required = Array<Atom>(Math.min(min, MAX_ATOMS)).fill(atom);
  return max > required.length ? [...required, { ...atom, starred: true, rarity: 0 }] : required;
}

function atomOf(set: CharacterSet): Atom | undefined {
  const ascii = asciiMembers(set).map((code) => String.fromCharCode(code));
  const others = nonAsciiMembers(set);
  if (!others || ascii.length + others.length === 0) return undefined;
  const alternatives = ascii.length > 0 ? [asciiClassSource(ascii), ...others] : others;
  const text = others.length > 0 ? `(${alternatives.join("|")})` : alternatives.join("");
  return { text, starred: false, rarity: Math.log2(256 / (ascii.length + others.length)) };
}

/** Builds a POSIX bracket expression. These have no escapes: ] must come first, - last, and ^ anywhere but first. */
function asciiClassSource(members: string[]): string {
  const listed = members.join("");
  if (/^\w$/.test(listed)) return listed;
  if (listed === "^") return "(\\^)";
  if (listed === "-^") return "[-^]";
  const only = (member: string): string => (members.includes(member) ? member : "");
  return `[${only("]")}${listed.replace(/[\]^-]/g, "")}${only("^")}${only("-")}]`;
}

function join(run: Atom[]): Prefilter {
  // Drop starred atoms at both ends, and the x* of a leading xx*. They make some greps take quadratic time.
  const first = run.findIndex(({ starred }) => !starred);
  if (first === -1) return MATCH_EVERY_LINE;
  const atoms = run.slice(first, first + MAX_ATOMS);
  if (atoms[1]?.starred && atoms[1].text === atoms[0]?.text) atoms.splice(1, 1);
  while (atoms.at(-1)?.starred) atoms.pop();
  return {
    text: atoms.map(({ text, starred }) => (starred ? `${text}*` : text)).join(""),
    rarity: atoms.reduce((sum, { rarity }) => sum + rarity, 0),
  };
}
