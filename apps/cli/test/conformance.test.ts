import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { lanesFile, unavailable } from "@execenv/lab";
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

test("the terminal report has a line for each case, and the counts", async () => {
  const run = await execenv(FEW);
  expect(run).toMatchObject({ code: 0, stderr: "" });
  expect(run.stdout).toMatch(/^pass {2}exit\./m);
  expect(run.stdout).toMatch(/^host: \d+ passed, 0 failed/m);
});

test("--json prints the report and nothing else, over SSH too", async (context) => {
  const reason = unavailable("ssh");
  if (reason) context.skip(reason);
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

test.for([
  ["a lane that cannot start", [], configOf({ type: "command", options: { argv: ["no-such"] } }), "no-such"],
  ["a filter that picks nothing", ["--filter", "zzz"], {}, "matches no case"],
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
