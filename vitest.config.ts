import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["{packages,apps,tooling}/*/test/**/*.test.ts", "test/**/*.test.ts"],
    globalSetup: ["tooling/lab/src/global-setup.ts"],
    // Tests mostly wait, for timeouts and daemons. With more workers than this, they starve each other.
    maxWorkers: 2,
    testTimeout: 60_000,
    hookTimeout: 60_000,
  },
});
