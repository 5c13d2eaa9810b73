import fc from "fast-check";
import { expect, test } from "vitest";
import { decodeFrame, encodeFrame, MAX_FRAME_BYTES } from "../src/protocol/frames.ts";

const SETTINGS = { seed: 20_261_227, numRuns: 3000 };
const call = fc.integer({ min: 1, max: 2 ** 48 - 1 });
const value = fc.jsonValue().map((each) => JSON.parse(JSON.stringify(each)));
const frames = fc.oneof(
  fc.record({ type: fc.constantFrom("greeting", "goodbye"), call: fc.constant(0), value }),
  fc.record({ type: fc.constantFrom("open", "close"), call, value }),
  fc.record({ type: fc.constantFrom("end", "cancel"), call }),
  fc.record({ type: fc.constant("credit"), call, amount: fc.nat(2 ** 32 - 1) }),
  fc.record({
    type: fc.constant("data"),
    call,
    channel: fc.constantFrom("bytes", "stderr", "piece", "value"),
    bytes: fc.uint8Array().map((bytes) => Buffer.from(bytes)),
  }),
);

test("every frame decodes to what was encoded", () => {
  fc.assert(
    fc.property(frames, (frame) => {
      expect(decodeFrame(encodeFrame(frame))).toEqual(frame);
    }),
    SETTINGS,
  );
});

test("any bytes give a frame that survives another round, or device.protocol_error", () => {
  const damaged = fc
    .tuple(frames, fc.nat(), fc.nat(12), fc.uint8Array({ maxLength: 4 }))
    .map(([frame, at, cut, added]) => {
      const whole = encodeFrame(frame);
      const start = at % whole.length;
      return Buffer.concat([whole.subarray(0, start), added, whole.subarray(start + cut)]);
    });
  const seen = new Set();
  fc.assert(
    fc.property(fc.oneof(damaged, fc.uint8Array()), (bytes) => {
      let frame;
      try {
        frame = decodeFrame(Buffer.from(bytes));
      } catch (error) {
        seen.add("refused");
        expect(error).toMatchObject({ code: "device.protocol_error" });
        return;
      }
      seen.add(frame.type);
      expect(encodeFrame(decodeFrame(encodeFrame(frame)))).toEqual(encodeFrame(frame));
    }),
    SETTINGS,
  );
  expect(seen.size).toBe(9);
});

test("the bytes of version 1 are as documented, and a frame has a limit", () => {
  const data = { type: "data", call: 258, channel: "stderr", bytes: Buffer.from("a") };
  expect(encodeFrame(data).toString("hex")).toBe("030000000001020161");
  expect(() => decodeFrame(encodeFrame({ ...data, bytes: Buffer.alloc(MAX_FRAME_BYTES) }))).toThrow("a frame of");
});
