import fc from "fast-check";

export const SEED = Number(process.env.SEED ?? 1);
export const RUNS = Number(process.env.RUNS ?? 15);
// The test folder is nested this deep so that no path escapes it: a path has at most 3 `..`, plus one for each of the
// 40 symbolic links that the kernel follows.
export const NEST = "n/".repeat(44);

export const NAMES = ["a", "b", "-\\ \udcff\n"];
export const name = fc.constantFrom(...NAMES);
const step = fc.oneof({ arbitrary: name, weight: 8 }, { arbitrary: fc.constantFrom(".", ".."), weight: 1 });
const slash = fc.oneof({ arbitrary: fc.constant(""), weight: 6 }, { arbitrary: fc.constantFrom("/", "//"), weight: 1 });
const steps = fc.oneof(fc.tuple(name), fc.tuple(name), fc.tuple(step, step), fc.tuple(step, step, step));
export const path = fc.tuple(steps, slash).map(([parts, end]) => parts.join("/") + end);
export const linkTarget = path.filter((target) => target.split("..").length <= 2);

/** A folder, a file and a link, at the top and in that folder. In an empty tree, nearly every call would find nothing. */
const shuffledNames = fc.shuffledSubarray(NAMES, { minLength: NAMES.length });
const level = (within, [folder, file, link], target) => [
  ["createDir", within + folder, { recursive: false }],
  ["writeFile", within + file, "old"],
  ["appendFile", within + file, "er"],
  ["createSymlink", target, within + link],
];
const startingTree = fc
  .tuple(shuffledNames, linkTarget, shuffledNames, linkTarget)
  .map(([top, first, inner, second]) => [...level("", top, first), ...level(`${top[0]}/`, inner, second)]);

export function sequencesOf(anOperation) {
  return fc
    .tuple(startingTree, fc.array(anOperation, { minLength: 1, maxLength: 40, size: "max" }))
    .map((parts) => parts.flat());
}

/** Checks seeded sequences, and shrinks one that fails. */
export function forAll(sequences, check, numRuns = RUNS) {
  return fc.assert(fc.asyncProperty(sequences, check), { seed: SEED, numRuns, includeErrorInReport: true });
}
