import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { findVersionProblems } from "../src/versions.ts";

function problemsOf(manifest) {
  const root = mkdtempSync(join(tmpdir(), "versions-"));
  onTestFinished(() => rmSync(root, { recursive: true }));
  for (const folder of ["apps", "tooling", "packages/ssh"]) mkdirSync(join(root, folder), { recursive: true });
  writeFileSync(join(root, "package.json"), JSON.stringify({ version: "1.2.3" }));
  writeFileSync(
    join(root, "packages/ssh/package.json"),
    JSON.stringify({ name: "ssh", version: "1.2.3", ...manifest }),
  );
  return findVersionProblems(root);
}

test("versions that agree pass, whatever those of third parties are", () => {
  expect(problemsOf({ dependencies: { "@execenv/core": "1.2.3", ssh2: "^1" } })).toEqual([]);
});

test.for([
  ["a package that lags", { version: "1.2.2" }, "ssh has version 1.2.2"],
  ["a range for a package of ours", { dependencies: { "@execenv/core": "^1.2.3" } }, "@execenv/core@^1.2.3"],
  ["an old development dependency", { devDependencies: { "@execenv/host": "1.2.2" } }, "@execenv/host@1.2.2"],
])("%s is reported", ([, manifest, problem]) => {
  expect(problemsOf(manifest)).toEqual([expect.stringContaining(problem)]);
});
