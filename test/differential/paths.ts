import fc from "fast-check";

export const SEED = Number(process.env.SEED ?? 1);
export const RUNS = Number(process.env.RUNS ?? 15);
// A path has at most 3 steps up of its own, and one for each of the 40 links that the kernel follows.
export const NEST = "n/".repeat(44);

export const name = fc.constantFrom("a", "b", "-\\ \udcff\n");
const step = fc.oneof({ arbitrary: name, weight: 8 }, { arbitrary: fc.constantFrom(".", ".."), weight: 1 });
const slash = fc.oneof({ arbitrary: fc.constant(""), weight: 6 }, { arbitrary: fc.constantFrom("/", "//"), weight: 1 });
const steps = fc.oneof(fc.tuple(name), fc.tuple(name), fc.tuple(step, step), fc.tuple(step, step, step));
export const path = fc.tuple(steps, slash).map(([parts, end]) => parts.join("/") + end);
export const linkTarget = path.filter((target) => target.split("..").length <= 2);

/** Checks seeded sequences of operations, and shrinks one that fails. */
export function forAll(anOperation, check, numRuns = RUNS) {
  const property = fc.asyncProperty(fc.array(anOperation, { minLength: 1, maxLength: 40, size: "max" }), check);
  return fc.assert(property, { seed: SEED, numRuns, includeErrorInReport: true });
}
