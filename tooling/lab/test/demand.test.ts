import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { backEndsFor } from "../src/needs/demand.ts";

const LAB = 'import {} from "@execenv/lab";';

test.for([
  ["a file that has no use for them", "core/a.test.ts", "// docker", []],
  ["a file in a back end's package", "docker/a.test.ts", "", ["docker"]],
  ["a file that asks the lab for two", "a.test.ts", `${LAB} unavailable("own-k8s"); unavailable("s3");`, ["k8s", "s3"]],
  ["a file that goes through every lane", "a.test.ts", `${LAB} LANE_NAMES;`, ["docker", "k8s", "e2b", "adb", "device"]],
])("only the costly back ends that it needs start for %s", ([, path, source, costly]) => {
  const folder = mkdtempSync("/tmp/execenv-lab-test-");
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const file = join(folder, path);
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, source);
  expect(backEndsFor([file])).toEqual(["ssh", "userlands"].concat(costly));
});
