import { expect, test } from "vitest";
import { judge } from "../src/benchmark.ts";
import { compare, percentile99, trial } from "../src/compare.ts";
import { withSection } from "../src/pages.ts";
import { formatOutcomes } from "../src/report.ts";

const benchmark = (figure, target, measure) => ({ name: "call", peer: "other", figure, target, measure });

test("the two sides alternate, and warm-up does not count towards the medians", async () => {
  let order = "";
  const side = (letter, times) => async () => {
    order += letter;
    return times.shift();
  };
  const ours = side("o", [99, 99, 99, 99, 4, 1, 50, 2]);
  const peer = side("p", [99, 99, 99, 99, 10, 10, 20, 30]);
  expect(await compare(ours, peer, { batches: 2, callsPerBatch: 2 })).toEqual({ ours: 3, peer: 15 });
  expect(order).toBe("oopp".repeat(4));
});

test("a wrong result fails the benchmark, however fast it came", async () => {
  const wrong = trial(
    async () => "",
    (output) => expect(output).toBe("ok"),
  );
  const measure = () => compare(wrong, async () => 100, { batches: 1, callsPerBatch: 1 });
  const outcome = await judge(benchmark("speed", { atLeast: 1, unit: "×" }, measure));
  expect(outcome.verdict).toBe("FAILED");
  expect(formatOutcomes([outcome], "")).toContain("call: AssertionError");
});

test.each([
  ["speed", { atLeast: 2.5, unit: "×" }, 10, 25, "2.50× the speed", "met"],
  ["speed", { atLeast: 2.5, unit: "×" }, 10, 24, "2.40× the speed", "MISSED"],
  ["time", { atMost: 1.25, unit: "×" }, 5, 4, "1.25× the time", "met"],
  ["time", { atMost: 1.25, unit: "×" }, 6, 4, "1.50× the time", "MISSED"],
  ["extra", { under: 100, unit: "MiB" }, 150, 50, "100.0 MiB more", "MISSED"],
])("a %s target of %j with %d against %d reads %s and is %s", async (figure, target, ours, peer, text, verdict) => {
  const outcome = await judge(benchmark(figure, target, async () => ({ ours, peer })));
  const row = formatOutcomes([outcome], "").split("\n")[2];
  expect(
    row
      .split("|")
      .map((cell) => cell.trim())
      .slice(5, 7),
  ).toEqual([text, verdict]);
});

test("the 99th percentile of 200 times passes over the two slowest", () => {
  expect(percentile99(Array.from({ length: 200 }, (_, at) => 200 - at))).toBe(198);
});

test("writing a section keeps the rest of the page, and refuses a page that lacks it", () => {
  const page = (text) =>
    `before\n<!-- bench: a -->\n\n${text}\n\n<!-- /bench -->\n<!-- bench: b -->\n<!-- /bench -->\n`;
  expect(withSection(page("old"), "a", "$& new")).toBe(page("$& new"));
  expect(() => withSection(page("old"), "c", "")).toThrow("<!-- bench: c -->");
});
