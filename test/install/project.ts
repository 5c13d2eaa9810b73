import { mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { CHECKOUT, readManifest } from "../root-package.ts";
import { runProgram } from "../run-program.ts";
import { offlineNpm, pack, usersNpm } from "./npm.ts";

const MODULES = join(CHECKOUT, "node_modules");
const TSCONFIG = {
  compilerOptions: {
    strict: true,
    module: "nodenext",
    target: "es2023",
    lib: ["es2023", "esnext.disposable"],
    types: ["node"],
    skipLibCheck: false,
  },
};

/** A new project with the packages in these folders installed from their tarballs. */
export async function createProject(scratch: string, packages: string[], { fromRegistry = false } = {}) {
  const tarballs = await pack(scratch, packages);
  if (fromRegistry) return createProjectFrom(scratch, tarballs);
  // Links to the checkout stand in for the registry, and only for the third-party packages that these ask for.
  const wanted = packages
    .map(readManifest)
    .flatMap((it) => Object.keys({ ...it.dependencies, ...it.optionalDependencies }));
  const links = ["@types/node", ...wanted.filter((name) => !name.startsWith("@execenv/"))];
  const folder = emptyProject(scratch, Object.fromEntries(links.map((name) => [name, `file:${join(MODULES, name)}`])));
  await offlineNpm(scratch, folder, ["install", ...tarballs]);
  return projectIn(scratch, folder);
}

/** A new project after `npm install` of these tarballs or URLs, with their dependencies from the registry. */
export async function createProjectFrom(scratch: string, sources: string[]) {
  const folder = emptyProject(scratch, { "@types/node": readManifest(join(MODULES, "@types/node")).version });
  await usersNpm(folder, ["install", "--engine-strict", ...sources]);
  return projectIn(scratch, folder);
}

function emptyProject(scratch: string, dependencies: Record<string, string>) {
  const folder = mkdtempSync(join(scratch, "project-"));
  writeFileSync(join(folder, "package.json"), JSON.stringify({ type: "module", dependencies }));
  return folder;
}

function projectIn(scratch: string, folder: string) {
  const run = (...argv: string[]) => runProgram(argv, { cwd: folder, env: { PATH: process.env.PATH, HOME: scratch } });

  /** Type-checks a module, with the packages' own declarations, and then runs it. */
  async function runTypeScript(name: string, code: string) {
    mkdirSync(join(folder, name));
    writeFileSync(join(folder, name, "main.ts"), code);
    writeFileSync(join(folder, name, "tsconfig.json"), JSON.stringify(TSCONFIG));
    await run(join(MODULES, ".bin/tsc"), "--project", name);
    return run(process.execPath, join(name, "main.js"));
  }

  return { folder, run, runTypeScript };
}
