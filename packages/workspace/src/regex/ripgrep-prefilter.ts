import { type CharacterSet, union } from "./character-set.ts";
import { type Expression, itemsOf } from "./expression.ts";
import { asciiMembers, nonAsciiMembers } from "./prefilter-characters.ts";

const OPTIONAL_BOM = "(?:\\xef\\xbb\\xbf)?";
/** Matches any non-ASCII character, and also the invalid bytes that decode to one U+FFFD. */
const ANY_NON_ASCII = "[\\x80-\\xff]{1,4}";

/** Builds a byte pattern for `rg --no-unicode` that accepts every line that `expression` matches, and few others. */
export function ripgrepPrefilter(expression: Expression): string {
  if (expression.type === "choice") return expression.branches.map(ripgrepPrefilter).join("|");
  const items = itemsOf(expression);
  const asserts = (item: Expression | undefined, assertion: string): boolean =>
    item?.type === "assertion" && item.assertion === assertion;
  const start = asserts(items[0], "start") ? `^${OPTIONAL_BOM}` : "";
  const end = asserts(items.at(-1), "end") ? "\\r?$" : "";
  return `(?:${start}${items.map(toSource).join("")}${end})`;
}

/** Converts to ripgrep's syntax. Assertions are dropped, which is safe: it only lets more lines through. */
function toSource(expression: Expression): string {
  switch (expression.type) {
    case "set":
      return setToSource(expression.set);
    case "sequence":
      return expression.items.map(toSource).join("");
    case "choice":
      return `(?:${expression.branches.map(toSource).join("|")})`;
    case "repeat": {
      const { item, min, max } = expression;
      return `(?:${toSource(item)}){${min},${max === Infinity ? "" : max}}`;
    }
    default:
      return "";
  }
}

function setToSource(set: CharacterSet): string {
  const ranges = union(asciiMembers(set).map((code) => [code, code]));
  const ascii = ranges.map(([low, high]) => (low === high ? byte(low) : `${byte(low)}-${byte(high)}`)).join("");
  const others = nonAsciiMembers(set)?.map((character) => Array.from(Buffer.from(character), byte).join(""));
  const alternatives = [...(ascii ? [`[${ascii}]`] : []), ...(others ?? [ANY_NON_ASCII])];
  return alternatives.length > 1 ? `(?:${alternatives.join("|")})` : alternatives.join("");
}

function byte(value: number): string {
  return `\\x${value.toString(16).padStart(2, "0")}`;
}
