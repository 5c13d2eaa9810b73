import fc from "fast-check";

const CHARACTERS = ["a", "b", "A", "1", "_", " ", "-", "]", "^", "\\", ".", "é", "É", "😀", "\t"];
const ITEMS = [
  ...["a", "a", "b", "ab", "A", "1", " ", "-", "é", "😀", "\\.", "\\^", "\\]", "\\\\", "\\t", "\\x61", "\\uFFFD"],
  ...[".", "\\d", "\\w", "\\W", "\\s", "\\S", "[ab]", "[^a]", "[a-c1]", "[é😀]", "[\\]\\^\\-]", "[\\^\\-]", "[^\\w ]"],
];

export const lineText = fc.string({ unit: fc.constantFrom(...CHARACTERS), maxLength: 6 });

/** Patterns that mean the same in our dialect and in JavaScript's with the flags `su`. */
export const { pattern } = fc.letrec((tie) => ({
  pattern: fc.array(tie("sequence"), { minLength: 1, maxLength: 2 }).map((branches) => branches.join("|")),
  sequence: fc.array(tie("piece"), { minLength: 1, maxLength: 3 }).map((pieces) => pieces.join("")),
  piece: fc.oneof(
    {
      weight: 5,
      arbitrary: fc
        .tuple(tie("item"), fc.constantFrom("", "", "", "", "*", "+", "?", "+?", "{2}", "{1,2}", "{2,}"))
        .map((parts) => parts.join("")),
    },
    fc.constantFrom("^", "$", "\\b"),
  ),
  item: fc.oneof(
    { maxDepth: 2 },
    { weight: 6, arbitrary: fc.constantFrom(...ITEMS) },
    tie("pattern").map((inner) => `(${inner})`),
  ),
}));

export const asRegExp = (source, ignoreCase) => new RegExp(source, ignoreCase ? "isu" : "su");
