import { readFileSync } from "node:fs";
import { relative } from "node:path";
import { BACK_ENDS } from "../back-ends/all.ts";
import { checkout } from "../folders.ts";

/**
 * The back ends to start for these test files. A costly one is wanted by a file that has its name in its path, by one
 * that imports the lab and names it, and by one that goes through every lane, as all of `test/conformance` and `test/stress` may.
 */
export function backEndsFor(testFiles: readonly string[]): string[] {
  const clues = testFiles.map((file) => {
    const source = readFileSync(file, "utf8");
    return `${relative(checkout, file)}\n${source.includes("@execenv/lab") ? source : ""}`;
  });
  const everyLane = clues.some((text) => /^test\/(conformance|stress)\/|\bLANE_NAMES\b/.test(text));
  return [...BACK_ENDS]
    .filter(([name, { onDemand, lanes }]) => {
      return (
        !onDemand || (everyLane && lanes.length > 0) || clues.some((text) => new RegExp(`\\b${name}\\b`).test(text))
      );
    })
    .map(([name]) => name);
}
