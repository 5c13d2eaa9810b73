import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { findImportProblems } from "../src/import-rules.ts";

function problemsOf(name, dependencies, source, optionalDependencies = {}) {
  const root = mkdtempSync(join(tmpdir(), "imports-"));
  onTestFinished(() => rmSync(root, { recursive: true }));
  mkdirSync(join(root, "apps"));
  mkdirSync(join(root, "packages", name, "src"), { recursive: true });
  writeFileSync(join(root, "package.json"), JSON.stringify({ dependencies: { ssh2: "^1" } }));
  writeFileSync(join(root, "packages", name, "package.json"), JSON.stringify({ dependencies, optionalDependencies }));
  writeFileSync(join(root, "packages", name, "src/index.ts"), source);
  return findImportProblems(root);
}

test("imports that point the right way pass", () => {
  const source = 'import { a } from "@execenv/core/adapter";\nimport "ssh2";\nexport * from "./b.ts";';
  expect(problemsOf("ssh", { "@execenv/core": "1", ssh2: "^1" }, source)).toEqual([]);
});

test("an optional dependency must be optional in the root package too", () => {
  expect(problemsOf("host", {}, "", { ssh2: "^1" })).toEqual([expect.stringContaining("in its optionalDependencies")]);
});

test.each([
  ["an adapter that depends on another", "ssh", { "@execenv/host": "1" }, "", "ssh must not depend on @execenv/host"],
  ["an undeclared import", "core", {}, 'import type {\n  A,\n} from "@execenv/posix";', "does not declare"],
  ["an undeclared lazy import", "conformance", {}, 'await import("@execenv/ssh");', "does not declare"],
  ["a relative way round the rules", "core", {}, 'export * from "../../host/src/index.ts";', "outside its package"],
  ["a dependency of core", "core", { ssh2: "^1" }, "", "core must have no dependencies"],
  ["a dependency that the root package lacks", "ssh", { ws: "^8" }, "", "The root package needs ws@^8"],
  ["a circle, even of types", "core", {}, 'import type { A } from "./index.ts";', "Import circle"],
  ["a package with no place", "novel", {}, "", "no place in the import rules"],
])("%s is reported", (_title, name, dependencies, source, problem) => {
  expect(problemsOf(name, dependencies, source)).toEqual([expect.stringContaining(problem)]);
});
