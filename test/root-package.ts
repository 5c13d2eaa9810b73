import { execFileSync } from "node:child_process";
import { cpSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

export const CHECKOUT = fileURLToPath(new URL("..", import.meta.url));

export function readManifest(folder) {
  return JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
}

/** Assembles the root package from the current build in `folder`, and changes nothing that other tests are using. */
export function assembleRootPackage(folder) {
  // npm 10 runs `prepare` at a pack even with --ignore-scripts.
  const manifest = { ...readManifest(CHECKOUT), scripts: {} };
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, "package.json"), JSON.stringify(manifest));
  for (const name of [".gitignore", "LICENSE", "README.md", ...manifest.files.filter((name) => name !== "dist")]) {
    cpSync(join(CHECKOUT, name), join(folder, name), { recursive: true });
  }
  execFileSync(process.execPath, [join(CHECKOUT, "tooling/repo/dist/assemble.js"), folder]);
}
