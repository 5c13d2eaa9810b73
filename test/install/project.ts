import { mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { CHECKOUT, readManifest } from "../root-package.ts";
import { runProgram } from "../run-program.ts";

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

/** npm with an empty cache, no network and none of the settings of the `npm test` that runs this. */
function npm(scratch: string, cwd: string, args: string[]) {
  const env = { PATH: process.env.PATH, HOME: scratch };
  return runProgram(["npm", ...args, "--offline", "--ignore-scripts", "--no-audit", "--no-update-notifier"], {
    cwd,
    env,
  });
}

/** Runs `npm pack`, and gives the paths of the tarballs. */
async function pack(scratch: string, folders: string[]) {
  const names = await npm(scratch, scratch, ["pack", ...folders, "--pack-destination", scratch]);
  return names
    .trim()
    .split("\n")
    .map((name) => join(scratch, name));
}

/**
 * A new TypeScript project with the packages in these folders installed from their tarballs. Links to the checkout
 * stand in for the registry, and only for the third-party packages that they ask for.
 */
export async function createProject(scratch: string, packages: string[]) {
  const tarballs = await pack(scratch, packages);
  const folder = mkdtempSync(join(scratch, "project-"));
  const wanted = packages
    .map(readManifest)
    .flatMap((it) => Object.keys({ ...it.dependencies, ...it.optionalDependencies }));
  const links = ["@types/node", ...wanted.filter((name) => !name.startsWith("@execenv/"))];
  const manifest = {
    type: "module",
    dependencies: Object.fromEntries(links.map((name) => [name, `file:${join(MODULES, name)}`])),
  };
  writeFileSync(join(folder, "package.json"), JSON.stringify(manifest));
  await npm(scratch, folder, ["install", ...tarballs]);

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
