import { mkdirSync, mkdtempSync, readdirSync, realpathSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { assembleRootPackage, CHECKOUT } from "../root-package.ts";
import { runProgram } from "../run-program.ts";
import { confineSsh, type Need, needsOf, type Provided } from "./needs.ts";
import type { Example } from "./pages.ts";

const TSCONFIG = { extends: join(CHECKOUT, "tsconfig.base.json"), compilerOptions: { declaration: false } };

/** A reader's project, outside the checkout, in which every package can be imported and `execenv` is on PATH. */
export async function createProject(examples: Example[]) {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "execenv-docs-")));
  const [home, bin, modules] = ["home", "bin", "node_modules"].map((name) => join(root, name));
  for (const folder of [home, bin, modules]) mkdirSync(folder);
  for (const name of readdirSync(join(CHECKOUT, "node_modules"))) {
    symlinkSync(join(CHECKOUT, "node_modules", name), join(modules, name));
  }
  assembleRootPackage(join(modules, "execenv"));
  symlinkSync(join(modules, "execenv/dist/bin/execenv.js"), join(bin, "execenv"));
  confineSsh({ home, bin });

  const typeErrors = await compile(root, examples);
  const provided = new Map<Need, Promise<Provided>>();

  async function variablesFor(need: Need) {
    if (!provided.has(need)) provided.set(need, need.provide({ home, bin }));
    return (await provided.get(need)!).variables;
  }

  async function run(example: Example) {
    const cwd = mkdtempSync(join(root, "run-"));
    if (example.config !== undefined) writeFileSync(join(cwd, "execenv.yaml"), example.config);
    // Nothing else is inherited, so that no example can reach the agent or the servers of whoever runs the tests.
    const env = { HOME: home, PATH: `${bin}:${dirname(process.execPath)}:${process.env.PATH}` };
    for (const need of needsOf(example)) Object.assign(env, await variablesFor(need));
    const script = join(root, "dist", `${moduleName(example)}.mjs`);
    return runProgram(example.language === "ts" ? [process.execPath, script] : ["sh", "-ec", example.code], {
      cwd,
      env,
    });
  }

  async function remove() {
    await Promise.allSettled([...provided.values()].map(async (need) => (await need).stop?.()));
    rmSync(root, { recursive: true, force: true });
  }

  return { typeErrors, run, remove };
}

function moduleName({ page, line }: Example) {
  return `${page}/${line}`;
}

/** One run of tsc checks the types and lowers `await using`. It gives the errors, at their lines in the pages. */
async function compile(root: string, examples: Example[]) {
  for (const example of examples.filter(({ language }) => language === "ts")) {
    const file = join(root, "src", `${moduleName(example)}.mts`);
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, "\n".repeat(example.line) + example.code);
  }
  writeFileSync(join(root, "tsconfig.json"), JSON.stringify(TSCONFIG));
  return runProgram([join(CHECKOUT, "node_modules/.bin/tsc")], { cwd: root }).catch((error: Error) =>
    error.message.replaceAll(/^src\/(.*)\/\d+\.mts/gm, "$1"),
  );
}
