import {
  cpSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { installApart, labLanes } from "@execenv/lab";
import type { Example } from "../docs/pages.ts";
import { CHECKOUT } from "../root-package.ts";
import { runProgram } from "../run-program.ts";

export const PEERS = { "@earendil-works/pi-durable": "1.6.1", deepagents: "1.16.2" };
/** The peer dependencies of deepagents. */
const LANGCHAIN = { langchain: "1.6.7", "@langchain/core": "1.5.1", "@langchain/langgraph": "1.7.5" };
const FROM_CHECKOUT = ["@execenv", "@types", "vitest"];

const TSCONFIG = { extends: join(CHECKOUT, "tsconfig.base.json"), compilerOptions: { declaration: false } };
const VITEST_CONFIG = `export default { test: {
  include: ["dist/cases.js"],
  server: { deps: { external: [/\\/(packages|tooling)\\/[^/]+\\/dist\\//] } },
  testTimeout: 30_000,
  hookTimeout: 30_000,
} };`;

/** A user's project, outside the checkout, with both frameworks and Node 22. It holds `cases/` and the examples. */
export async function createProject(examples: Example[]) {
  const packages = Object.entries({ ...PEERS, ...LANGCHAIN }).map(([name, version]) => `${name}@${version}`);
  const { node, project: installed } = await installApart(packages);
  const root = realpathSync(mkdtempSync(join(tmpdir(), "execenv-frameworks-")));
  mkdirSync(join(root, "node_modules"));
  for (const name of new Set([...FROM_CHECKOUT, ...readdirSync(join(installed, "node_modules"))])) {
    const from = FROM_CHECKOUT.includes(name) ? CHECKOUT : installed;
    symlinkSync(join(from, "node_modules", name), join(root, "node_modules", name));
  }
  cpSync(join(CHECKOUT, "test/frameworks/cases"), join(root, "src"), { recursive: true });
  for (const example of examples) writeFileSync(join(root, `src/${moduleName(example)}.ts`), example.code);
  writeFileSync(join(root, "package.json"), JSON.stringify({ type: "module" }));
  writeFileSync(join(root, "tsconfig.json"), JSON.stringify(TSCONFIG));
  writeFileSync(join(root, "vitest.config.js"), VITEST_CONFIG);
  const compiling = runProgram([join(CHECKOUT, "node_modules/.bin/tsc")], { cwd: root });
  const typeErrors = await compiling.catch((error: Error) => error.message);

  // Little is inherited, so that no key or tracing setting of whoever runs the tests reaches a framework.
  const env = { HOME: root, PATH: `${dirname(node)}:${process.env.PATH}`, NO_COLOR: "1" };

  /** Gives the names of the cases that passed. It rejects if one failed. */
  async function runCases(lane: string): Promise<string[]> {
    const report = join(root, `${lane}.json`);
    const vitest = [node, "node_modules/vitest/vitest.mjs", "run", "--reporter=dot", "--reporter=json"];
    const variables = { ...env, LANE: JSON.stringify(labLanes()[lane] ?? { type: lane }) };
    await runProgram([...vitest, `--outputFile.json=${report}`], { cwd: root, env: variables });
    return JSON.parse(readFileSync(report, "utf8"))
      .testResults.flatMap(({ assertionResults }) => assertionResults)
      .filter(({ status }) => status === "passed")
      .map(({ fullName }) => fullName);
  }

  const runExample = (example: Example) =>
    runProgram([node, join(root, `dist/${moduleName(example)}.js`)], { cwd: mkdtempSync(join(root, "run-")), env });

  return { typeErrors, runCases, runExample, remove: () => rmSync(root, { recursive: true, force: true }) };
}

function moduleName({ page, line }: Example) {
  return `${page.replaceAll("/", "-")}-${line}`;
}
