import { delimiter, dirname } from "node:path";
import { installNode, nodeObstacle, OTHER_NODES, unavailable } from "@execenv/lab";
import { expect, test } from "vitest";
import { CHECKOUT } from "../root-package.ts";
import { runProgram } from "../run-program.ts";

const VITEST = ["node_modules/vitest/vitest.mjs", "run", "--root=.", "--config=test/other-nodes/vitest.config.ts"];
const TIMEOUT_MS = 900_000;

test.for(OTHER_NODES)(
  "the host and SSH tests pass on Node %i",
  { concurrent: true, timeout: TIMEOUT_MS },
  async (major, context) => {
    const obstacle = unavailable("ssh") ?? (process.env.CI === "true" ? undefined : nodeObstacle(major));
    context.skip(obstacle !== undefined, obstacle);
    const node = await installNode(major);
    const env = {
      ...process.env,
      PATH: dirname(node) + delimiter + process.env.PATH,
      NO_COLOR: "1",
      EXECENV_NODE_MAJOR: String(major),
    };
    const stdout = await runProgram([node, ...VITEST], { cwd: CHECKOUT, env, timeout: TIMEOUT_MS });
    const passed = Number(/Tests +(\d+) passed/.exec(stdout)?.[1]);
    expect(passed).toBeGreaterThan(300);
    await context.annotate(`${passed} passed`);
  },
);
