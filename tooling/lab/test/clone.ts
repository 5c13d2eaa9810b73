import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";
import { checkout, labFolder } from "../src/folders.ts";
import { run } from "./processes.ts";

const COPIED = [
  "tooling/lab/dist",
  "tooling/lab/shell",
  "tooling/lab/package.json",
  "packages/k8s/rbac.yaml",
  "node_modules/aws4fetch",
  "node_modules/yaml",
];

export let closedFolder;
export let clone;
export const inLab = (...parts) => join(clone, ".lab", ...parts);
export const options = (variables = {}) => ({ cwd: clone, env: { PATH: process.env.PATH, ...variables } });
export const labWith = (variables, ...args) =>
  run([process.execPath, "tooling/lab/dist/main.js", ...args], options(variables));
export const lab = (...args) => labWith({}, ...args);
export const lanes = () => parse(readFileSync(inLab("lanes.yaml"), "utf8")).lanes;
export const boxesOf = (name) => JSON.parse(readFileSync(inLab("started", `${name}.json`), "utf8")).boxes;
export const script = (text) => ["--input-type=module", "-e", text];

/**
 * The arguments for a Node process that acts like a vitest run of one test file. The file's code is `test`, which gets
 * the lab's exports as `lab`.
 */
export function inTestRun(test) {
  const worker = script(`import * as lab from "./tooling/lab/dist/index.js"; ${test}`);
  return script(`import { spawn } from "node:child_process";
    import { once } from "node:events";
    import setUp from "./tooling/lab/dist/global-setup.js";
    const vitest = { state: { getPaths: () => ["a"] }, globTestSpecifications: async () => ["a", "b"] };
    const tearDown = await setUp({ vitest });
    const worker = spawn(process.execPath, ${JSON.stringify(worker)}, { stdio: ["pipe", "inherit", "inherit"] });
    [process.exitCode] = await once(worker, "exit");
    await tearDown();`);
}

/**
 * Makes a second checkout, in a long and awkward path below a folder that only this user can enter. Returns a function
 * that removes it.
 */
export function makeClone() {
  closedFolder = mkdtempSync("/tmp/execenv-lab-test-");
  clone = join(closedFolder, `it's 100% a "long", $odd path`, "x".repeat(200));
  for (const path of COPIED) cpSync(join(checkout, path), join(clone, path), { recursive: true });
  mkdirSync(join(clone, "node_modules/@execenv"));
  symlinkSync(join(checkout, "packages/core"), join(clone, "node_modules/@execenv/core"));
  mkdirSync(inLab());
  symlinkSync(labFolder("programs"), inLab("programs"));
  return async () => {
    await lab("down");
    rmSync(closedFolder, { recursive: true });
  };
}
