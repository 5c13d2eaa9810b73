import fc from "fast-check";
import { expect, test } from "vitest";
import { OutputBuffer } from "../src/commands/output-buffer.ts";

test("under any chunking, the head and tail are kept in whole characters and the gap counts the rest", () => {
  const text = fc.string({ unit: fc.constantFrom("a", "b", "é", "€", "😀"), maxLength: 60, size: "max" });
  const property = fc.property(
    text,
    fc.nat(40),
    fc.array(fc.integer({ min: 1, max: 50 }), { minLength: 1 }),
    (whole, limit, sizes) => {
      const bytes = Buffer.from(whole);
      const buffer = new OutputBuffer(limit);
      for (let at = 0, turn = 0; at < bytes.length; at += sizes[turn++ % sizes.length]) {
        buffer.add(bytes.subarray(at, at + sizes[turn % sizes.length]));
      }
      const { text: kept, gap } = buffer.finish();
      if (bytes.length <= limit) {
        expect({ kept, gap }).toEqual({ kept: whole });
        return;
      }
      expect(whole.startsWith(kept.slice(0, gap.at)) && whole.endsWith(kept.slice(gap.at))).toBe(true);
      expect(Buffer.byteLength(kept) + gap.bytes).toBe(bytes.length);
      expect(Buffer.byteLength(kept)).toBeLessThanOrEqual(limit);
      expect(Buffer.byteLength(kept)).toBeGreaterThanOrEqual(limit - 6);
    },
  );
  fc.assert(property, { seed: 1, numRuns: 2000 });
});
