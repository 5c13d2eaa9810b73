import { cpSync, mkdtempSync, readFileSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createConformance } from "@execenv/conformance";
import { createHostEnv } from "@execenv/host";
import { expect, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import { expectReport } from "../conformance/reports.ts";
import { isPlain, SKIPS_WITHOUT_TERMINALS, skipsOfThisUser } from "../conformance/skips.ts";
import { assembleRootPackage, CHECKOUT } from "../root-package.ts";
import { runProgram } from "../run-program.ts";
import { createProject } from "./project.ts";

const EXAMPLE = join(CHECKOUT, "examples/scratch-adapter");
const SUITE_MS = 600_000;

const read = (...path: string[]) => readFileSync(join(...path), "utf8");

test("the example adapter has under 100 lines", () => {
  expect(read(EXAMPLE, "scratch.mjs").split("\n").length).toBeLessThan(100);
});

test("the sample workflow's step passes the suite on the example adapter", { timeout: SUITE_MS }, async () => {
  const scratch = realpathSync(mkdtempSync(join(tmpdir(), "execenv-example-")));
  onTestFinished(() => rmSync(scratch, { recursive: true, force: true }));
  assembleRootPackage(join(scratch, "root"));
  const { folder } = await createProject(scratch, [join(scratch, "root")]);
  cpSync(EXAMPLE, folder, { recursive: true });

  const { steps } = parse(read(folder, ".github/workflows/conformance.yml")).jobs.conformance;
  const step = steps.find(({ name }) => name === "Check the contract");
  const env = { PATH: process.env.PATH, HOME: scratch, GITHUB_STEP_SUMMARY: join(scratch, "summary.md") };
  await runProgram(["bash", "-ec", step.run], { cwd: folder, env, timeout: SUITE_MS });

  const { cases } = createConformance({ create: createHostEnv });
  const needMore = cases.filter((each) => !isPlain(each)).map(({ id }) => id);
  expectReport(
    JSON.parse(read(folder, "conformance.json")),
    cases.map(({ id }) => id),
    [...needMore, ...skipsOfThisUser(), ...SKIPS_WITHOUT_TERMINALS],
  );
  expect(read(env.GITHUB_STEP_SUMMARY)).toContain("| Lane | `scratch` |\n| --- | --- |\n| Result | ok |");
});
