import fc from "fast-check";
import { expect, test } from "vitest";
import { ReplyBytes } from "../src/protocol/reply-bytes.ts";

test("a reply is its own bytes and no others, whatever size was announced", () => {
  fc.assert(
    fc.property(fc.array(fc.uint8Array()), fc.option(fc.integer({ min: -8, max: 8 })), (chunks, error) => {
      const whole = Buffer.concat(chunks);
      const bytes = new ReplyBytes();
      if (error !== null) bytes.expect(Math.max(0, whole.length + error));
      for (const chunk of chunks) bytes.add(Buffer.from(chunk));
      expect(Buffer.from(bytes.join().buffer)).toEqual(whole);
    }),
  );
});
