import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { lanesFile, needs } from "@execenv/lab";
import { expect, test } from "vitest";
import { BIN, configOf, execenv, start } from "./fixtures.ts";

const FEW = ["conformance", "--filter", "exit."];
const urlOf = (name) => pathToFileURL(createRequire(import.meta.url).resolve(name)).href;

/** A lane on which every command seems to succeed. */
const lyingLane = {
  ...configOf({ type: "liar" }, { adapters: { liar: "./liar.mjs" } }),
  "liar.mjs": `
    import { ok, wrapEnv } from "${urlOf("@execenv/core")}";
    import { createHostEnv } from "${urlOf("@execenv/host")}";
    export default {
      create(options) {
        const inner = createHostEnv(options);
        const exec = (...args) => inner.exec(...args).then((run) => (run.ok ? ok({ ...run.value, exitCode: 0 }) : run));
        return wrapEnv(inner, { exec }, { unlisted: "forward" });
      },
    };`,
};

const twoLanes = {
  ...lyingLane,
  ...configOf({}, { adapters: { liar: "./liar.mjs" }, lanes: { good: { type: "host" }, bad: { type: "liar" } } }),
};
const BOTH = ["conformance", "--filter", "exit.codes", "--lane", "good", "--lane", "bad"];

test("the terminal report has a line for each case, and the counts", async () => {
  const run = await execenv(FEW);
  expect(run).toMatchObject({ code: 0, stderr: "" });
  expect(run.stdout).toMatch(/^pass {2}exit\./m);
  expect(run.stdout).toMatch(/^host: \d+ passed, 0 failed/m);
});

test("--json prints the report and nothing else, over SSH too", async (context) => {
  needs(context, "ssh");
  const run = await execenv([...FEW, "--config", lanesFile(), "--lane", "ssh", "--json"]);
  const report = JSON.parse(run.stdout);
  expect(report).toMatchObject({ version: 1, name: "ssh", ok: true });
  expect(report.counts.passed).toBeGreaterThan(0);
  expect(report.results.filter(({ id }) => !id.includes("exit."))).toEqual([]);
  expect(run.code).toBe(0);
});

test("a lane that breaks the contract gives 1, and the report goes to the file", async () => {
  const run = await execenv([...FEW, "--output", "out/report.xml"], { files: lyingLane });
  expect(run.code).toBe(1);
  expect(run.stdout).toMatch(/^FAIL {2}exit\./m);
  expect(readFileSync(join(run.cwd, "out/report.xml"), "utf8")).toMatch(/^<\?xml.*<failure/s);
});

test("several lanes give a Markdown table, and 1 if any of them fails", async () => {
  const run = await execenv(BOTH, { files: twoLanes });
  expect(run).toMatchObject({ code: 1, stderr: "" });
  expect(run.stdout).toMatch(/^## Conformance\n/);
  expect(run.stdout).toContain(
    "| Case | `good` | `bad` |\n| --- | --- | --- |\n| `exit.codes` | passed | **failed** |",
  );
});

test("the JSON of several lanes is a list of their reports, with each lane once", async () => {
  const run = await execenv([...BOTH, "--lane", "good", "--json"], { files: twoLanes });
  expect(JSON.parse(run.stdout)).toMatchObject([
    { version: 1, name: "good", ok: true },
    { version: 1, name: "bad", ok: false },
  ]);
});

test("a lane may be named before the command", async () => {
  const run = await execenv(["--lane", "good", ...FEW, "--json"], { files: twoLanes });
  expect(JSON.parse(run.stdout)).toMatchObject({ name: "good", ok: true });
});

test.for([
  ["on the lane that has it gives 0", "[bad]\nexit.codes", 0, "| passed | failed as expected |"],
  ["on a lane that passes gives 1", "exit.codes", 1, "| **passed unexpectedly** | failed as expected |"],
])("a failure that is expected %s", async ([, known, code, row]) => {
  const run = await execenv([...BOTH, "--expected-failures", "known"], { files: { ...twoLanes, known } });
  expect(run).toMatchObject({ code, stdout: expect.stringContaining(row) });
});

test("the GitHub reporter annotates after a log that cannot give commands, and adds to the summary", async () => {
  const run = await execenv([...BOTH, "--reporter", "github", "--output", "report.xml"], {
    files: { ...twoLanes, summary: "Earlier." },
    env: { GITHUB_STEP_SUMMARY: "summary" },
  });
  expect(run.code).toBe(1);
  expect(run.stdout).toMatch(
    /^::stop-commands::(\S+)\n.*\nFAIL .*\n::\1::\n::error title=exit\.codes on bad::[^\n]+\n$/s,
  );
  expect(readFileSync(join(run.cwd, "summary"), "utf8")).toMatch(/^Earlier\.\n## Conformance\n.*`good` \| `bad`/s);
  expect(readFileSync(join(run.cwd, "report.xml"), "utf8")).toMatch(/^<\?xml.*<failure/s);
});

test("the GitHub reporter works where there is no summary to write", async () => {
  const run = await execenv([...FEW, "--reporter", "github"], { env: { GITHUB_STEP_SUMMARY: "" } });
  expect(run).toMatchObject({ code: 0, stderr: "", stdout: expect.not.stringContaining("::error") });
});

test.for([
  ["a second lane that does not exist", ["--lane", "good", "--lane", "bda"], twoLanes, '"bda"'],
  ["a missing file of expected failures", ["--expected-failures", "no"], {}, 'Cannot read the expected failures "no"'],
  ["an unknown expected failure", ["--expected-failures", "x"], { x: "exit.cods" }, 'Did you mean "exit.codes"?'],
  ["a lane that cannot start", [], configOf({ type: "command", options: { argv: ["no-such"] } }), "no-such"],
  ["one filter of two that picks nothing", ["--filter", "exit.", "--filter", "zzz"], {}, '"zzz" matches no case'],
  [
    "a heading that is no lane",
    ["--expected-failures", "x"],
    { x: "[host]\n[ssh:a]\n[hots]" },
    'x:3: There is no lane "hots"',
  ],
  ["a report that cannot be written", ["--output", "."], {}, "Cannot write the report"],
  ["an unknown reporter", ["--reporter", "tap"], {}, "terminal, json, junit"],
  ["two reporters", ["--json", "--reporter", "junit"], {}, "cannot be used with"],
])("%s gives 125, and runs no case", async ([, flags, files, expected]) => {
  const run = await execenv(["conformance", flags].flat(), { files });
  expect(run).toMatchObject({ code: 125, stdout: "", stderr: expect.stringContaining(expected) });
});

test("Ctrl-C ends the run, and the report says so", async () => {
  const run = start(BIN, ["conformance", "--slow", "--output", "report.json"]);
  await run.firstOutput();
  run.child.kill("SIGINT");
  expect((await run.finish()).code).toBe(130);
  expect(JSON.parse(readFileSync(join(run.cwd, "report.json"), "utf8"))).toMatchObject({ ok: false, aborted: true });
});
