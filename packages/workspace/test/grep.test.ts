import { execFileSync } from "node:child_process";
import { chmodSync, existsSync } from "node:fs";
import { unwrap } from "@execenv/core";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { grep } from "../src/index.ts";
import { envWith, lacks, linesOf, overriding, pathWith, plant, SEED } from "./fixtures.ts";
import { asRegExp, lineText, pattern } from "./patterns.ts";

const BASICS = ["sh", "cat", "sort", "tr", "wc"];
const WAYS = { ripgrep: ["rg"], grep: ["grep"], "file calls": [] };

/** An env with only one way's programs, and the files that it has read by a call. */
function searchingBy(way, tree) {
  const inner = envWith(tree, { env: { PATH: pathWith(...BASICS, ...WAYS[way]) } });
  const read = [];
  const noting = (method) => (path, options) => (read.push(path), inner[method](path, options));
  return {
    env: overriding(inner, { readBinaryFile: noting("readBinaryFile"), readStream: noting("readStream") }),
    read,
  };
}

describe.for(Object.keys(WAYS).filter((way) => way !== "ripgrep" || !lacks("rg")))("by %s", (way) => {
  test("a match has its location, its text and its context, and only file calls fetch files", async () => {
    const { env, read } = searchingBy(way, { "src/a.txt": "one\ntwo\nthree\nfour", other: "none\n" });
    const line = (number, text) => ({ line: number, text, truncated: false });
    const location = { path: `${env.cwd}/src/a.txt`, relativePath: "src/a.txt" };
    expect(unwrap(await grep(env, "^t(wo|hree)", { context: 1 }))).toStrictEqual({
      complete: true,
      unreadable: [],
      matches: [
        { ...location, ...line(2, "two"), before: [line(1, "one")], after: [line(3, "three")] },
        { ...location, ...line(3, "three"), before: [line(2, "two")], after: [line(4, "four")] },
      ],
    });
    expect(read).toHaveLength(way === "file calls" ? 2 : 0);
  });

  test("random patterns find in random files what JavaScript's do", async () => {
    const { env } = searchingBy(way, {});
    const files = fc.array(fc.array(lineText, { maxLength: 12, size: "max" }), { minLength: 3, maxLength: 3 });
    const ending = fc.constantFrom("\n", "\r\n");
    const property = fc.asyncProperty(pattern, fc.boolean(), files, ending, async (source, ignoreCase, texts, end) => {
      plant(env.cwd, Object.fromEntries(texts.map((lines, name) => [name, lines.map((text) => text + end).join("")])));
      const expected = texts.flatMap((lines, name) =>
        lines.flatMap((text, index) => (asRegExp(source, ignoreCase).test(text) ? `${name}:${index + 1}:${text}` : [])),
      );
      expect(linesOf(await grep(env, source, { ignoreCase, gitignore: false }))).toEqual(expected);
    });
    await fc.assert(property, { seed: SEED, numRuns: Number(process.env.RUNS ?? 80) });
  });

  test("a mark of byte order is no text, bad bytes are U+FFFD, and a file with a NUL is left out", async () => {
    const { env } = searchingBy(way, {
      bom: "\ufeffhit\r\n",
      latin: Buffer.from("hit\xe9\n", "latin1"),
      late: `hit\n${"x\n".repeat(2 ** 20)}\0`,
      utf16: Buffer.from("\ufeffhit\n", "utf16le"),
    });
    expect(linesOf(await grep(env, "^hit.?$"))).toEqual(["bom:1:hit", "latin:1:hit\ufffd"]);
  });

  test("names and lines that look like options, globs or a tool's output stay text", async () => {
    const names = ["*", "--", "-n", "1:x", "a\nb", "a b", "b\\n", "cr\r", "é", "\udcff"];
    const { env } = searchingBy(way, Object.fromEntries(names.map((name) => [name, "./-n\n--\n\n2:-e $(x)\n"])));
    expect(linesOf(await grep(env, "-e $(x)", { literal: true, context: 3 }))).toEqual(
      names.map((name) => `${name}:4:2:-e $(x)`),
    );
  });

  test("links and FIFOs are not read, but the root may be a link or a file", async () => {
    const { env } = searchingBy(way, { "d/f": "hit\n", file: "-> d/f", folder: "-> d" });
    execFileSync("mkfifo", [`${env.cwd}/fifo`]);
    expect(linesOf(await grep(env, "hit"))).toEqual(["d/f:1:hit"]);
    expect(linesOf(await grep(env, "hit", { root: "folder" }))).toEqual(["f:1:hit"]);
    expect(linesOf(await grep(env, "hit", { root: "file" }))).toEqual(["file:1:hit"]);
    expect(await grep(env, "hit", { root: "fifo" })).toMatchObject({ error: { code: "not_regular_file" } });
  });

  test("a long line is searched whole, and cut in the answer", async () => {
    const { env } = searchingBy(way, { f: `a${"😀".repeat(2 ** 19)}hit\n` });
    const { matches } = unwrap(await grep(env, "hit$", { maxLineLength: 4 }));
    expect(matches).toMatchObject([{ text: "a😀", truncated: true }]);
  });

  test("each limit keeps the first matches, and says whether it left any out", async () => {
    const { env } = searchingBy(way, { a: "hit\nhit\n", "b.md": "hit\n", c: "hit\n" });
    const found = async (options) => {
      const { ranOut, complete, matches } = unwrap(await grep(env, "hit", options));
      return [matches.map(({ relativePath }) => relativePath).join(), complete || ranOut];
    };
    expect(await found({ maxMatches: 4, maxBytes: 16, maxEntries: 3 })).toEqual(["a,a,b.md,c", true]);
    expect(await found({ maxMatches: 3 })).toEqual(["a,a,b.md", "matches"]);
    expect(await found({ maxBytes: 15 })).toEqual(["a,a,b.md", "bytes"]);
    expect(await found({ maxEntries: 1 })).toEqual(["a,a", "entries"]);
    expect(await found({ maxMatchesPerFile: 1, exclude: ["c"] })).toEqual(["a,b.md", true]);
    expect(await found({ include: ["*.md"] })).toEqual(["b.md", true]);
  });

  test("an included folder takes all below it along", async () => {
    const { env } = searchingBy(way, { "src/deep/f": "hit", "other/f": "hit" });
    for (const glob of ["src", "src/", "/src", "src/**", "deep"])
      expect(linesOf(await grep(env, "hit", { include: [glob] }))).toEqual(["src/deep/f:1:hit"]);
  });

  test("more files than one command line holds are searched in order", async () => {
    const names = Array.from({ length: 1200 }, (_, index) => String(index).padStart(250, "0"));
    const { env } = searchingBy(way, Object.fromEntries(names.map((name, index) => [name, index % 100 ? "" : "hit"])));
    const expected = names.filter((_, index) => index % 100 === 0).map((name) => `${name}:1:hit`);
    expect(linesOf(await grep(env, "hit"))).toEqual(expected);
  });
});

test.for(["echo nonsense", "echo oops >&2", "exit 2", "echo ./f; yes | tr -d '\\n'"])(
  "a ripgrep that does %j is not believed",
  async (script) => {
    const programs = plant(pathWith(...BASICS, "yes"), {
      rg: `#!/bin/sh\n: >"$0.ran"; case "$*" in *--files-with*) echo ./f ;; *) ${script} ;; esac\n`,
    });
    chmodSync(`${programs}/rg`, 0o755);
    expect(linesOf(await grep(envWith({ f: "hit\n" }, { env: { PATH: programs } }), "hit"))).toEqual(["f:1:hit"]);
    expect(existsSync(`${programs}/rg.ran`)).toBe(true);
  },
);

test("a search that is stuck on the target runs out of time", async () => {
  const programs = plant(pathWith(...BASICS, "sleep"), { rg: "#!/bin/sh\nsleep 100\n" });
  chmodSync(`${programs}/rg`, 0o755);
  const env = envWith({ f: "hit\n" }, { env: { PATH: programs } });
  expect(unwrap(await grep(env, "hit", { timeoutMs: 300 }))).toMatchObject({ complete: false, ranOut: "time" });
});
