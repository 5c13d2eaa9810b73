import fc from "fast-check";
import { expect, test } from "vitest";
import { RecordSplitter } from "../src/commands/record-splitter.ts";

const MARKER = "\xffabc";

function split(chunks) {
  let seen = "";
  const splitter = new RecordSplitter(Buffer.from(MARKER, "latin1"), {
    data: (bytes) => (seen += bytes.toString("latin1")),
    record: (words) => (seen += `<${words.join("|")}>`),
  });
  for (const chunk of chunks) splitter.push(Buffer.from(chunk, "latin1"));
  return seen;
}

test("data and records come out whole and in order under any chunking", () => {
  const data = fc.string({ unit: fc.constantFrom("\xff", "\xffa", "\xffab", "\n", "x", "\0") });
  const property = fc.property(fc.array(data, { minLength: 1 }), fc.integer({ min: 1, max: 20 }), (parts, size) => {
    const wire = parts.map((part, index) => `${part}${MARKER}done ${index}\n`).join("");
    const chunks = wire.match(new RegExp(`.{1,${size}}`, "gs"));
    expect(split(chunks)).toBe(parts.map((part, index) => `${part}<done|${index}>`).join(""));
  });
  fc.assert(property, { seed: 1, numRuns: 1000 });
});

test("text is never held back", () => {
  expect(split(["prompt> abc"])).toBe("prompt> abc");
});

test("a record that does not end is refused", () => {
  expect(() => split([MARKER, "x".repeat(1000)])).toThrow("garbled");
});
