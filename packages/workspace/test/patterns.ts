import fc from "fast-check";

const CHARACTERS = ["a", "b", "A", "1", "_", " ", "-", "]", "^", "\\", ".", "é", "É", "😀", "\t"];
const LITERALS = ["a", "a", "b", "ab", "A", "1", " ", "-", "é", "😀"];
const ESCAPES = String.raw`\. \^ \] \\ \t \x61 \u{FFFD} \d \w \W \s \S`.split(" ");
const CLASSES = String.raw`. [ab] [^a] [a-c1] [é😀] [\]\^\-] [\^\-] [^\w\s]`.split(" ");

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
    { weight: 6, arbitrary: fc.constantFrom(...LITERALS, ...ESCAPES, ...CLASSES) },
    tie("pattern").map((inner) => `(${String(inner)})`),
  ),
}));

export const asRegExp = (source, ignoreCase) => new RegExp(source, ignoreCase ? "isu" : "su");
