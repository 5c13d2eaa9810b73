import { defineConfig } from "vitest/config";
import { common } from "../../vitest.config.ts";

// The run that starts this one has brought the lab up.
export default defineConfig({
  test: {
    ...common,
    include: ["packages/e2b/test/*.test.ts", "test/conformance/e2b.test.ts"],
  },
});
