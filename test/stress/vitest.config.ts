import { defineConfig } from "vitest/config";
import { common } from "../../vitest.config.ts";

/** The runs that take too long for CI. They go one at a time, so that one's load is not another's fault. */
export default defineConfig({
  test: {
    ...common,
    globalSetup: ["tooling/lab/src/global-setup.ts"],
    include: ["test/stress/*.stress.ts"],
    env: { EXECENV_STRESS: "true" },
    maxWorkers: 1,
    reporters: ["verbose"],
    execArgv: ["--expose-gc"],
    testTimeout: 3_600_000,
  },
});
