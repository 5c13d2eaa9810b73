import { expect, test } from "vitest";
import { formatGithub, formatJunit, formatMarkdown } from "../src/index.ts";

const result = (id, status, more = {}) => ({ id, title: "it works", clause: "Files: so.", status, ...more });

function reportOf(name, results, more = {}) {
  const count = (status) => results.filter((each) => each.status === status).length;
  const counts = { passed: count("passed"), failed: count("failed"), skipped: count("skipped") };
  return { version: 1, name, ok: counts.failed === 0, aborted: false, durationMs: 1200, counts, results, ...more };
}

const good = reportOf("box", [
  result("a.one", "passed"),
  result("a.two", "passed"),
  result("a.three", "skipped", { message: "Expected to fail.", expectedToFail: true }),
]);
const bad = reportOf("docker:a/b", [
  result("a.one", "passed"),
  result("a.two", "failed", { message: "Got 1.\nNot 2." }),
  result("a.three", "failed", { message: "It passed.", expectedToFail: true }),
  result("a.four", "skipped", { message: "No hook." }),
]);
const failing = (name, message) => reportOf(name, [result("a.one", "failed", { message })]);

test("GitHub gets an annotation for each failure and unexpected pass, and for nothing else", () => {
  expect(formatGithub([good, bad]).split("\n")).toEqual([
    "::error title=a.two on docker%3Aa/b::it works%0AGot 1.%0ANot 2.%0AThe contract: Files: so.",
    "::error title=a.three on docker%3Aa/b::it works%0AIt passed.",
    "",
  ]);
});

test("neither a name nor a message can end an annotation, add a property or be decoded", () => {
  expect(formatGithub(failing("a,file=b::%0A\n", "%0A\r\n::add-mask::x\x1b"))).toBe(
    "::error title=a.one on a%2Cfile=b%3A%3A%250A\\n::it works%0A%250A\\u000d%0A::add-mask::x\\u001b%0AThe contract: Files: so.\n",
  );
});

test("an aborted run is not taken for a good one", () => {
  const aborted = reportOf("box", [], { ok: false, aborted: true });
  expect(formatGithub(aborted)).toBe("::error title=box::The run was aborted.\n");
  expect(formatMarkdown(aborted)).toContain("| Result | **aborted** |");
});

test("Markdown has the lanes side by side, with each case that did not pass on all", () => {
  expect(formatMarkdown([good, bad])).toMatchInlineSnapshot(`
    "## Conformance

    | Lane | \`box\` | \`docker:a/b\` |
    | --- | --- | --- |
    | Result | ok | **failed** |
    | Passed | 2 | 1 |
    | Failed | 0 | 1 |
    | Skipped | 0 | 1 |
    | Failed as expected | 1 | 0 |
    | Passed unexpectedly | 0 | 1 |
    | Time | 1.2 s | 1.2 s |

    | Case | \`box\` | \`docker:a/b\` |
    | --- | --- | --- |
    | \`a.two\` | passed | **failed** |
    | \`a.three\` | failed as expected | **passed unexpectedly** |
    | \`a.four\` | not run | skipped |

    ### \`a.two\` on \`docker:a/b\`

    \`\`\`text
    | it works
    | Got 1.
    | Not 2.
    | The contract: Files: so.
    \`\`\`

    ### \`a.three\` on \`docker:a/b\`

    \`\`\`text
    | it works
    | It passed.
    \`\`\`
    "
  `);
});

test("a name stays within its cell, and a message within its block", () => {
  const lines = formatMarkdown(failing("a\\|`<b>\n", "```\n<img src=x>")).split("\n");
  expect(lines).toContain("| Lane | <code>a&#92;&#124;&#96;&#60;b&#62;&#92;n</code> |");
  expect(lines.slice(-7)).toEqual([
    "```text",
    "| it works",
    "| ```",
    "| <img src=x>",
    "| The contract: Files: so.",
    "```",
    "",
  ]);
});

test("the Markdown of a run in which everything fails at length fits a step's summary", () => {
  const message = "\0".repeat(4000);
  const results = Array.from({ length: 500 }, (_, index) => result(`a.n${index}`, "failed", { message }));
  const markdown = formatMarkdown(["a", "b", "c"].map((name) => reportOf(name, results)));
  expect(Buffer.byteLength(markdown)).toBeLessThan(2 ** 20);
  expect(markdown).toContain("| `a.n499` | **failed** |");
  expect(markdown).toContain("explain 1470 more.");
});

test("JUnit has a suite for each lane, below their sums", () => {
  expect(formatJunit([good, bad]).match(/<testsuites? name="[^"]*" tests="\d+" failures="\d+"/g)).toEqual([
    '<testsuites name="box, docker:a/b" tests="7" failures="2"',
    '<testsuite name="box" tests="3" failures="0"',
    '<testsuite name="docker:a/b" tests="4" failures="2"',
  ]);
});
