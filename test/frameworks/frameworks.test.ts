import { readFileSync } from "node:fs";
import { join } from "node:path";
import { installApartObstacle, needs } from "@execenv/lab";
import { afterAll, beforeAll, beforeEach, describe, expect, test } from "vitest";
import { examplesOf, needsFramework, PAGES } from "../docs/pages.ts";
import { CHECKOUT, readManifest } from "../root-package.ts";
import { createProject, PEERS } from "./project.ts";

const LANES = ["host", "ssh", "docker"];
/** The number of cases in pi's suite, including the optional ones for `listFiles`. */
const PI_CASES = 29;
const examples = PAGES.flatMap(examplesOf).filter(needsFramework);
const obstacle = process.env.CI === "true" ? undefined : installApartObstacle();

test.for(Object.entries(PEERS))(
  "%s is an optional peer from the tested version on, and not in the lock file",
  ([name, version]) => {
    for (const manifest of [readManifest(CHECKOUT), readManifest(join(CHECKOUT, "packages/agent"))]) {
      expect(manifest.peerDependencies[name]).toBe(`^${version}`);
      expect(manifest.peerDependenciesMeta[name]).toEqual({ optional: true });
    }
    const lock = JSON.parse(readFileSync(join(CHECKOUT, "package-lock.json"), "utf8"));
    expect(Object.keys(lock.packages)).not.toContain(`node_modules/${name}`);
  },
);

describe("with the frameworks installed apart", () => {
  let project;
  beforeAll(async () => {
    if (obstacle === undefined) project = await createProject(examples);
  }, 600_000);
  beforeEach((context) => context.skip(obstacle !== undefined, obstacle));
  afterAll(() => project?.remove());

  test("the bridges and the examples fit the frameworks' own types", () => {
    expect(project.typeErrors).toBe("");
  });

  test.for(LANES)(
    "pi's conformance suite passes on %s, and both frameworks' agents work there",
    async (lane, context) => {
      needs(context, lane);
      const passed = await project.runCases(lane);
      expect(passed.filter((name) => name.startsWith("pi's suite "))).toHaveLength(PI_CASES);
      await context.annotate(`${passed.length} passed`);
    },
  );

  test("the manual's examples of both run", async () => {
    expect(examples).toHaveLength(Object.keys(PEERS).length);
    await Promise.all(examples.map(project.runExample));
  });
});
