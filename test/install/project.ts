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
export async function pack(scratch: string, folder: string, args: string[] = []) {
  const names = await npm(scratch, folder, ["pack", ...args, "--pack-destination", scratch]);
  return names
    .trim()
    .split("\n")
    .map((name) => join(scratch, name));
}

/**
 * Stands in for the registry: a tarball of each third-party package that the checkout's own could need. As overrides,
 * they are installed only where a package.json asks for them.
 */
export async function packDependencies(scratch: string) {
  const names = new Set(["@types/node", ...Object.keys(readManifest(CHECKOUT).dependencies)]);
  const overrides: Record<string, string> = {};
  for (const name of names) {
    const folder = join(MODULES, name);
    for (const dependency of Object.keys(readManifest(folder).dependencies ?? {})) names.add(dependency);
    const tarball = join(scratch, `${name.replace("/", "-")}.tar`);
    await runProgram(["tar", "-cf", tarball, "."], { cwd: folder });
    overrides[name] = `file:${tarball}`;
  }
  return overrides;
}

/** A new TypeScript project with these tarballs installed. */
export async function createProject(scratch: string, tarballs: string[], dependencies: Record<string, string>) {
  const folder = mkdtempSync(join(scratch, "project-"));
  const { "@types/node": nodeTypes, ...overrides } = dependencies;
  const manifest = { type: "module", devDependencies: { "@types/node": nodeTypes }, overrides };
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
