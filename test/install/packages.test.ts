import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createPackageFromTarballData } from "@arethetypeswrong/core";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { entryPoints, publishedWorkspaces } from "../../tooling/repo/src/workspaces.ts";
import { assembleRootPackage } from "../root-package.ts";
import { pack } from "./npm.ts";
import { attwProblems, publintProblems } from "./package-problems.ts";

const workspaces = publishedWorkspaces();
const NAMES = ["execenv", ...workspaces.map(({ manifest }) => manifest.name)];
const ROOT_ENTRIES = workspaces.flatMap(entryPoints).map(({ path }) => `./${path}`);

/** A broken package: its entry is missing, and its types import a missing file. */
const BROKEN = {
  "package.json": JSON.stringify({
    name: "broken",
    version: "1.0.0",
    type: "module",
    exports: { types: "./index.d.ts", default: "./index.js" },
  }),
  "index.d.ts": 'export * from "./gone.js";',
};

let scratch;
let tarballs;
beforeAll(async () => {
  scratch = mkdtempSync(join(tmpdir(), "execenv-packages-"));
  const [root, broken] = ["root", "broken"].map((name) => join(scratch, name));
  assembleRootPackage(root);
  mkdirSync(broken);
  for (const [name, text] of Object.entries(BROKEN)) writeFileSync(join(broken, name), text);
  const files = await pack(scratch, [broken, root, ...workspaces.map(({ folder }) => folder)]);
  tarballs = Object.fromEntries(["broken", ...NAMES].map((name, index) => [name, readFileSync(files[index])]));
});
afterAll(() => rmSync(scratch, { recursive: true, force: true }));

describe.for(NAMES)("the tarball of %s", (name) => {
  test("has a README and the licence", () => {
    const contents = createPackageFromTarballData(tarballs[name]);
    expect(contents.readFile(`/node_modules/${name}/README.md`).split("\n")[0]).toBe(`# ${name}`);
    expect(contents.readFile(`/node_modules/${name}/LICENSE`)).toContain("MIT");
  });

  test("passes publint", async () => {
    expect(await publintProblems(tarballs[name])).toEqual([]);
  });

  // The command has nothing to import, and so no types.
  test.skipIf(name === "@execenv/cli")("passes attw as an ES module", async () => {
    expect(await attwProblems(tarballs[name], name === "execenv" ? ROOT_ENTRIES : [])).toEqual([]);
  });
});

test("a broken package passes neither publint nor attw", async () => {
  expect(await publintProblems(tarballs.broken)).toEqual([expect.stringContaining("./index.js")]);
  expect(await attwProblems(tarballs.broken)).toContainEqual(
    expect.objectContaining({ kind: "InternalResolutionError" }),
  );
});
