import { spawn } from "node:child_process";
import { once } from "node:events";
import { createConformance } from "@execenv/conformance";
import { RemoteExecutionError } from "@execenv/core";
import { startTarget, unavailable } from "@execenv/lab";
import { createPosixEnv } from "@execenv/posix";
import { test } from "vitest";
import { expectReport } from "./reports.ts";
import { isPlain, SKIPS_OF_LAB_USER } from "./skips.ts";

const LOCKED_DOWN = { userland: "dash-gnu", readOnlyRoot: true, tmpfs: { "/workspace": "noexec", "/tmp": "noexec" } };
const NEED_ONE_TARGET = [
  "temp.goes-with-env",
  "connect.abort-all",
  "destroy.processes",
  "destroy.orphans",
  "destroy.keeps-attached",
];

function openChannel([program, ...rest]) {
  const child = spawn(program, rest);
  const { stdin, stdout, stderr } = child;
  const exited = once(child, "exit").then(([code]) => code ?? undefined);
  function close() {
    for (const stream of [stdin, stdout, stderr]) stream.destroy();
  }
  return { stdin, stdout, stderr, exited, close };
}

/** Makes envs as a container adapter does: each creates a sandbox of its own, and can tell when that is gone. */
function createSandboxSuite() {
  const removers = new Map();
  function create(options) {
    const env = createPosixEnv({ kind: "sandbox", ...options, provision });
    async function provision() {
      const target = await startTarget(LOCKED_DOWN);
      let gone = false;
      removers.set(env, () => {
        gone = true;
        return target.stop();
      });
      return {
        handle: { version: 1, kind: "sandbox" },
        transport: { open: async (argv) => openChannel([...target.argv, ...argv]) },
        release: () => target.stop(),
        diagnose: async () => (gone ? new RemoteExecutionError("environment_lost", "The sandbox is gone.") : undefined),
      };
    }
    return env;
  }
  return createConformance({ create, faults: { loseEnvironment: (env) => removers.get(env)() } });
}

test("the contract holds where each env has its own sandbox, with a read-only root and no folder that may hold a program", {
  timeout: 600_000,
}, async (context) => {
  const obstacle = unavailable("target");
  context.skip(obstacle !== undefined, obstacle);
  const suite = createSandboxSuite();
  const filter = (each) => isPlain(each) || each.id === "transport.environment-lost";
  const ids = suite.cases.filter(filter).map(({ id }) => id);
  expectReport(await suite.run({ filter }), ids, [...SKIPS_OF_LAB_USER, ...NEED_ONE_TARGET]);
});
