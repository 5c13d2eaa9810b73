import fc from "fast-check";
import { expect, test } from "vitest";
import { decodeLines } from "../src/files/decode-lines.ts";
import { TextFinder } from "../src/files/find-text.ts";
import { replaceMatches } from "../src/files/replace-text.ts";
import { scanLines } from "../src/pi/scan-lines.ts";

const RUNS = { seed: Number(process.env.SEED ?? 1), numRuns: 2000 };
const textOf = (parts, maxLength = 8) =>
  fc.array(fc.constantFrom(...parts), { maxLength }).map((list) => list.join(""));
const raw = textOf(["a", "b", "\n", "\r\n"]);
const plain = textOf(["a", "b", "\n"], 4);
const seen = (text) => text.replaceAll("\r\n", "\n");
const patternOf = (text) => ({ bytes: Buffer.from(text), isExact: false });

async function replaced(file, oldText, newText) {
  let result = "";
  for await (const chunk of replaceMatches(Buffer.from(file), patternOf(oldText), Buffer.from(newText)))
    result += chunk;
  return result;
}

async function* inChunks(text, size) {
  const bytes = Buffer.from(text);
  for (let start = 0; start < bytes.length; start += size) yield bytes.subarray(start, start + size);
}

test("an edit changes the text as asked, and no byte outside the match, whatever the line ends", async () => {
  const property = fc.asyncProperty(raw, raw, raw, raw, plain, async (head, left, right, tail, newText) => {
    const middle = `${left}!${right}`;
    const result = await replaced(head + middle + tail, seen(middle), newText);
    expect([seen(result), result.startsWith(head), result.endsWith(tail)]).toEqual([
      seen(head) + newText + seen(tail),
      true,
      true,
    ]);
  });
  await fc.assert(property, RUNS);
});

test("every match is replaced, and found wherever a range of the search ends", async () => {
  const file = textOf(["a", "b", "\n", "\r\n"], 30);
  const property = fc.asyncProperty(file, plain, plain, fc.nat(60), async (text, oldText, newText, cut) => {
    fc.pre(oldText !== "");
    expect(seen(await replaced(text, oldText, newText))).toBe(seen(text).replaceAll(oldText, newText));
    const finder = new TextFinder(Buffer.from(text), patternOf(oldText), { allowsOverlap: true });
    const middle = Math.min(cut, text.length);
    const ends = [...finder.scan(0, middle), ...finder.scan(middle, text.length)];
    const starts = [...seen(text)].flatMap((_, at) => (seen(text).startsWith(oldText, at) ? [at] : []));
    expect(ends.map((end) => seen(text.slice(0, end)).length - oldText.length)).toEqual(starts);
  });
  await fc.assert(property, RUNS);
});

test("lines are the same however a file is split into chunks", async () => {
  const counts = [fc.integer({ min: 1, max: 20 }), fc.nat(8), fc.integer({ min: 1, max: 8 })];
  const property = fc.asyncProperty(textOf(["a", "é", "\n"], 30), ...counts, async (text, size, first, count) => {
    const all = text.split("\n");
    const found = [];
    for await (const { skipped, lines } of decodeLines(inChunks(text, size), 100, first)) {
      found.push(...Array(skipped), ...lines.map((line) => line.text));
    }
    const expected = all.at(-1) === "" ? all.slice(0, -1) : all;
    expect([found.length, found.slice(first)]).toEqual([expected.length, expected.slice(first)]);

    const scan = await scanLines(inChunks(text, size), first, first + count);
    const selected = all.slice(first, first + count);
    const part = (from, to) => String(Buffer.from(text).subarray(from, to));
    expect([
      part(scan.start, scan.end),
      part(scan.start, scan.firstLineEnd),
      part(scan.lastLineStart, scan.end),
    ]).toEqual([selected.join("\n"), selected[0] ?? "", selected.at(-1) ?? ""]);
    expect([scan.newlines, scan.selectedBytes]).toEqual([all.length - 1, Buffer.byteLength(selected.join("\n"))]);
  });
  await fc.assert(property, RUNS);
});
