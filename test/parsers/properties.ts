import fc from "fast-check";
import { RUNS, SEED } from "../differential/paths.ts";

/** Checks a seeded property on `weight` cases for each of `RUNS`, and shrinks one that fails. */
export function holds(arbitrary, check, weight = 6) {
  const property = fc.asyncProperty(arbitrary, async (value) => {
    await check(value);
  });
  return fc.assert(property, { seed: SEED, numRuns: RUNS * weight, includeErrorInReport: true });
}

/** The sizes of chunks, which `cut` takes in turn. */
export const chunking = fc.array(fc.oneof(fc.integer({ min: 1, max: 9 }), fc.integer({ min: 1, max: 700 })), {
  minLength: 1,
});

export function cut(bytes, sizes) {
  const chunks = [];
  for (let at = 0; at < bytes.length; at += chunks.at(-1).length) {
    chunks.push(bytes.subarray(at, at + sizes[chunks.length % sizes.length]));
  }
  return chunks;
}

export async function* streamOf(bytes, sizes) {
  yield* cut(bytes, sizes);
}

export const anyBytes = fc.uint8Array({ maxLength: 40 }).map((bytes) => Buffer.from(bytes));
export const textOf = (...units) => fc.string({ unit: fc.constantFrom(...units) });

/** The same bytes, with a few of them replaced, added or left out. */
export function damaged(arbitrary) {
  const edit = fc.tuple(fc.noBias(fc.nat()), fc.nat(4), fc.uint8Array({ maxLength: 4 }));
  return fc.tuple(arbitrary, fc.array(edit, { minLength: 1, maxLength: 3 })).map(([whole, edits]) =>
    edits.reduce((bytes, [place, removed, added]) => {
      const at = place % (bytes.length + 1);
      return Buffer.concat([bytes.subarray(0, at), added, bytes.subarray(at + removed)]);
    }, whole),
  );
}

/** Arbitrary JSON, including values that cannot be converted to a string or that look like a long array. */
const anyJson = fc.oneof(
  fc.constantFrom(undefined, null, "", -1, 0.5, [], {}, { toString: 0 }, { length: 9 }, "../x", "a\nb"),
  fc.jsonValue({ maxDepth: 1 }),
);

/** A JSON value, with one part at any depth replaced or left out. */
export function misshapen(value) {
  const parts = typeof value === "object" && value !== null ? Object.keys(value) : [];
  const within = parts.map((key) => ({
    arbitrary: misshapen(value[key]).map((part) => Object.assign(structuredClone(value), { [key]: part })),
    weight: JSON.stringify(value[key]).split(":").length,
  }));
  return fc.oneof({ arbitrary: anyJson, weight: 1 }, ...within);
}
