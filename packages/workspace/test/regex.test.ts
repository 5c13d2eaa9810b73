import fc from "fast-check";
import { expect, test } from "vitest";
import { LineMatcher } from "../src/regex/line-matcher.ts";
import { parsePattern } from "../src/regex/parse.ts";
import { SEED } from "./fixtures.ts";
import { asRegExp, lineText, pattern } from "./patterns.ts";

function matcherOf(source, options = {}) {
  const matcher = new LineMatcher(parsePattern(source, options));
  return (line) => matcher.matchesAtEnd(matcher.advance(matcher.start, line));
}

test("random patterns match the lines that JavaScript's do", () => {
  const lines = fc.array(lineText, { minLength: 10, maxLength: 10 });
  const property = fc.property(pattern, fc.boolean(), lines, (source, ignoreCase, texts) => {
    const expected = texts.filter((text) => asRegExp(source, ignoreCase).test(text));
    expect(texts.filter(matcherOf(source, { ignoreCase }))).toEqual(expected);
  });
  fc.assert(property, { seed: SEED, numRuns: 1000 });
});

test.for([
  ["a\\Bb", "ab", "a b"],
  ["[[:upper:][:digit:]]", "a1", "ab"],
  ["f[^\\n]*;", "f();", "f()"],
  ["interface{}", "x interface{}", "interface"],
  ["\\u{1F600}", "😀", "😁"],
  ["", "", undefined],
])("%j matches %j, and not %j", ([source, matching, other]) => {
  expect([matching, other].filter((line) => line !== undefined && matcherOf(source)(line))).toEqual([matching]);
});

test("a literal pattern is plain text", () => {
  expect(["a.(b", "ax(b", "A.(B"].map(matcherOf("a.(b", { literal: true, ignoreCase: true }))).toEqual([
    true,
    false,
    true,
  ]);
});

test("a pattern that would take a backtracking matcher for ever is answered", () => {
  expect(matcherOf("^(a+)+$")(`${"a".repeat(100_000)}!`)).toBe(false);
});

test.for([
  ["foo(", /index 3.*not closed/],
  ["a)", /closes nothing/],
  ["[a", /not closed/],
  ["*.ts", /nothing to repeat/],
  ["a(?=b)", /Look-ahead/],
  ["(?i)a", /ignoreCase/],
  ["(a)\\1", /Back-references/],
  ["a\\nb", /within one line/],
  ["a\nb", /within one line/],
  ["\\<a", /edge of a word/],
  ["\\p{L}", /Unicode properties/],
  ["[z-a]", /range/],
  ["[:digit:]", /inside a class/],
  ["(a{1000}){1000}", /too large/],
  ["(".repeat(100), /nest/],
])("%j is refused, with the way out", ([source, message]) => {
  expect(() => matcherOf(source)).toThrow(message);
});
