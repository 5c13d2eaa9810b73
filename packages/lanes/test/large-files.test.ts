import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { unwrap } from "@execenv/core";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { parseFile } from "../src/file/parse.ts";
import { createLanes } from "../src/index.ts";
import { closing, errorOf, folderWith, laneFile, load, recorder } from "./fixtures.ts";

const TOO_DEEP = "nest more than 100 deep";
const times = (count, line) => Array.from({ length: count }, (_, index) => line(index));
const brackets = (count, inner = "") => "[".repeat(count) + inner + "]".repeat(count);
const withOption = (value) => ({ version: 1, lanes: { a: { type: "spy", options: { value } } } });

test("a process can load 1,000 nested brackets again and again", async () => {
  const file = join(folderWith({ "execenv.yaml": `version: 1\nlanes: ${brackets(1000)}` }), "execenv.yaml");
  const program = `
    import { loadLanes } from "@execenv/lanes";
    for (let count = 0; count < 3; count++) console.log((await loadLanes(process.argv[1])).error.message);`;
  const args = ["--input-type=module", "--eval", program, file];
  const { stdout } = await promisify(execFile)(process.execPath, args, { cwd: import.meta.dirname });
  expect(stdout.trim().split("\n")).toEqual(
    times(3, () => expect.stringContaining(`:2: Mappings and lists ${TOO_DEEP}`)),
  );
});

test.each([
  ["brackets that are never closed", `a: ${"[".repeat(1e6)}`, "execenv.yaml", 1],
  ["lists in one line", "- ".repeat(200), "execenv.yaml", 1],
  ["indented mappings", times(200, (level) => `${" ".repeat(level)}a:`).join("\n"), "execenv.yaml", 102],
  ["JSON", '{"a":\n'.repeat(200) + "1" + "}".repeat(200), "execenv.json", 102],
  ["aliases", `a: &a ${brackets(60)}\nb: ${brackets(60, "*a")}`, "execenv.yaml", 2],
])("nesting of %s is refused at a stated depth", async (_, content, name, line) => {
  expect(errorOf(await load(content, {}, name)).message).toContain(`${name}:${line}: Mappings and lists ${TOO_DEEP}`);
});

test("a file and an object may both nest 100 deep, and no deeper", async () => {
  const { adapters } = recorder();
  // The root, the lanes, the lane and its options are four levels.
  for (const [levels, expected] of [
    [96, undefined],
    [97, expect.stringContaining(TOO_DEEP)],
  ]) {
    const config = withOption(JSON.parse(brackets(levels, "1")));
    const results = [createLanes(config, { adapters }), await load(JSON.stringify(config), { adapters })];
    expect(results.map((result) => result.error?.message)).toEqual([expected, expected]);
  }
});

test("an object cannot blow up through shared parts, nor a file through aliases or variables of long text", async () => {
  const { adapters } = recorder();
  const shared = times(40, () => 0).reduce((inner) => [inner, inner, ...Array(1000).fill(0)], []);
  expect(errorOf(createLanes(withOption(shared), { adapters })).message).toContain("more than 1000000 values");

  const long = "x".repeat(100_000);
  const aliases = laneFile("spy", `a: &a ${long}`, `b: [${"*a,".repeat(1000)}]`);
  const variables = laneFile("spy", "a: x", `b: ${"${LONG}".repeat(10_000)}`);
  for (const content of [aliases, variables]) {
    const { message } = errorOf(await load(content, { adapters, variables: { LONG: long } }));
    expect(message).toMatch(/:7: lanes\.a\.options\.b.*more than 64 MiB of text/);
  }
});

test("32,000 variables load, each a number or an alias, as they were typed", async () => {
  const { adapters, received } = recorder();
  const lines = times(16_000, (n) => `  A${n}: &a${n} 0${n}\n        B${n}: *a${n}`);
  const lanes = closing(await load(laneFile("spy", "env:", ...lines), { adapters }));
  unwrap(await lanes.factory())();
  expect([Object.keys(received[0].env).length, received[0].env.B15999]).toEqual([32_000, "015999"]);
});

test("16,000 lanes load, each merged from the one before, and a fault among them has its line", async () => {
  const lines = times(16_000, (n) => `  l${n + 1}: &l${n + 1} { <<: *l${n} }`);
  const content = ["version: 1", "lanes:", "  l0: &l0 { type: host }", ...lines].join("\n");
  expect(closing(await load(content)).names.length).toBe(16_001);
  expect(errorOf(await load(`${content}\n  "l7": {}`)).message).toContain(":16004: The key l7 is here for the second");
});

test.each([
  "a: &x { p: 1, q: 2 }\nb: { q: 3, <<: *x }\nc: { <<: *x, p: 4 }",
  "a: &x { p: 1 }\nb: &y { p: 2, q: 2 }\nc: { <<: [*x, *y, { r: 3 }] }\nd: &z [*y, *x]\ne: { <<: *z }",
  'a: &x 1\nb: &x [&x 2, *x]\nc: *x\n&k d: *k\ne: { "<<": 1, __proto__: { f: 1 } }',
  "a: [p: 1, ~, '', 0x10, 1.10]\nb:\n? c\n: - \n  - d",
])("aliases and merges mean what they mean to the YAML library: %j", async (content) => {
  const { data } = await parseFile(join(folderWith({ "a.yaml": content }), "a.yaml"));
  expect(JSON.stringify(data)).toBe(JSON.stringify(parse(content, { merge: true, stringKeys: true })));
});

test.each([
  ["a:\n  <<: 1", ":2: A << merges something that is not a mapping."],
  ["a:\n  <<: [[]]", ":2: A << merges something that is not a mapping."],
  ["a: &a {}\nb:\n  <<: *a\n  <<: *a", ":4: The key << is here for the second time."],
  ["a: [{ b: 1,\n  'b': 2 }]", ":2: The key b is here for the second time."],
])("%j is refused with its line", async (content, expected) => {
  expect(errorOf(await load(content)).message).toContain(expected);
});
