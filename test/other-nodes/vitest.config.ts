import { defineConfig } from "vitest/config";
import { common } from "../../vitest.config.ts";
import { IS_THOROUGH } from "../extent.ts";

/**
 * The SSH tests that depend on Node's crypto, sockets and child processes. The others mostly wait for the server and
 * for timeouts.
 */
const SSH_FILES = IS_THOROUGH ? "*" : "{connect,host-keys,options}";

// The run that starts this one has brought the lab up, and has another worker that must not starve.
export default defineConfig({
  test: {
    ...common,
    include: ["packages/host/test/*.test.ts", `packages/ssh/test/${SSH_FILES}.test.ts`, "test/other-nodes/*.suite.ts"],
    maxWorkers: 1,
  },
});
