import { type CharacterSet, union } from "./character-set.ts";
import { type Expression, itemsOf } from "./expression.ts";
import { asciiMembers, spelledMembers } from "./sieve-members.ts";

const OPTIONAL_BOM = "(?:\\xef\\xbb\\xbf)?";
/** Also what one U+FFFD stands for. */
const ANY_BEYOND_ASCII = "[\\x80-\\xff]{1,4}";

/** A pattern over bytes, for `rg --no-unicode`, that passes every line which matches, and few others. */
export function ripgrepSieve(expression: Expression): string {
  if (expression.type === "choice") return expression.branches.map(ripgrepSieve).join("|");
  const items = itemsOf(expression);
  const asserts = (item: Expression | undefined, assertion: string): boolean =>
    item?.type === "assertion" && item.assertion === assertion;
  const start = asserts(items[0], "start") ? `^${OPTIONAL_BOM}` : "";
  const end = asserts(items.at(-1), "end") ? "\\r?$" : "";
  return `(?:${start}${items.map(spell).join("")}${end})`;
}

/** Leaves assertions out, which can only pass more lines. */
function spell(expression: Expression): string {
  switch (expression.type) {
    case "set":
      return spellSet(expression.set);
    case "sequence":
      return expression.items.map(spell).join("");
    case "choice":
      return `(?:${expression.branches.map(spell).join("|")})`;
    case "repeat": {
      const { item, min, max } = expression;
      return `(?:${spell(item)}){${min},${max === Infinity ? "" : max}}`;
    }
    default:
      return "";
  }
}

function spellSet(set: CharacterSet): string {
  const ranges = union(asciiMembers(set).map((code) => [code, code]));
  const ascii = ranges.map(([low, high]) => (low === high ? byte(low) : `${byte(low)}-${byte(high)}`)).join("");
  const others = spelledMembers(set)?.map((character) => Array.from(Buffer.from(character), byte).join(""));
  const ways = [...(ascii ? [`[${ascii}]`] : []), ...(others ?? [ANY_BEYOND_ASCII])];
  return ways.length > 1 ? `(?:${ways.join("|")})` : ways.join("");
}

function byte(value: number): string {
  return `\\x${value.toString(16).padStart(2, "0")}`;
}
