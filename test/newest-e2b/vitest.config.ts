import { defineConfig } from "vitest/config";
import base from "../../vitest.config.ts";

// The run that starts this one has brought the lab up.
export default defineConfig({
  test: {
    ...base.test,
    include: ["packages/e2b/test/*.test.ts", "test/conformance/e2b.test.ts"],
    globalSetup: [],
  },
});
