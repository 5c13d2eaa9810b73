import type { CharacterSet } from "./character-set.ts";
import { type Expression, itemsOf } from "./expression.ts";
import { asciiMembers, spelledMembers } from "./sieve-members.ts";

/** Some C libraries take long over a long pattern. */
const MAX_ATOMS = 32;

/** One character, or with `starred` any number of them. */
interface Atom {
  text: string;
  starred: boolean;
  /** Roughly, in bits, how few lines hold it. */
  rarity: number;
}

interface Sieve {
  text: string;
  rarity: number;
}

const PASSES_ALL: Sieve = { text: "", rarity: 0 };

/**
 * A pattern for `grep -E` that passes every line which matches: the rarest stretch that a match must hold, or "" if
 * there is none. It spells each character out and has no dot, range or negation, so that it means the same to every
 * grep in every locale. toybox's uses UTF-8 whatever it is told.
 */
export function grepSieve(expression: Expression): string {
  return sieveOf(expression).text;
}

function sieveOf(expression: Expression): Sieve {
  if (expression.type === "choice") {
    const branches = expression.branches.map(sieveOf);
    const rarity = Math.min(...branches.map((branch) => branch.rarity));
    return rarity === 0 ? PASSES_ALL : { text: branches.map(({ text }) => text).join("|"), rarity };
  }
  const candidates: Sieve[] = [];
  let stretch: Atom[] = [];
  for (const item of itemsOf(expression)) {
    const atoms = atomsOf(item);
    if (atoms) stretch.push(...atoms);
    else {
      candidates.push(join(stretch));
      stretch = [];
      if (item.type === "choice") candidates.push(sieveOf(item));
      if (item.type === "repeat" && item.min > 0) candidates.push(sieveOf(item.item));
    }
  }
  return candidates.reduce((best, next) => (next.rarity > best.rarity ? next : best), join(stretch));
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
  const others = spelledMembers(set);
  if (!others || ascii.length + others.length === 0) return undefined;
  const ways = ascii.length > 0 ? [spellAscii(ascii), ...others] : others;
  const text = others.length > 0 ? `(${ways.join("|")})` : ways.join("");
  return { text, starred: false, rarity: Math.log2(256 / (ascii.length + others.length)) };
}

/** A bracket has no escapes: ] must come first, - last, and ^ anywhere but first. */
function spellAscii(members: string[]): string {
  const listed = members.join("");
  if (/^\w$/.test(listed)) return listed;
  if (listed === "^") return "(\\^)";
  if (listed === "-^") return "[-^]";
  const only = (member: string): string => (members.includes(member) ? member : "");
  return `[${only("]")}${listed.replace(/[\]^-]/g, "")}${only("^")}${only("-")}]`;
}

function join(stretch: Atom[]): Sieve {
  // What is optional at either end changes nothing, and makes some greps quadratic. So does x* after a first x.
  const first = stretch.findIndex(({ starred }) => !starred);
  if (first === -1) return PASSES_ALL;
  const atoms = stretch.slice(first, first + MAX_ATOMS);
  if (atoms[1]?.starred && atoms[1].text === atoms[0]?.text) atoms.splice(1, 1);
  while (atoms.at(-1)?.starred) atoms.pop();
  return {
    text: atoms.map(({ text, starred }) => (starred ? `${text}*` : text)).join(""),
    rarity: atoms.reduce((sum, { rarity }) => sum + rarity, 0),
  };
}
