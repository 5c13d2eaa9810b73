import { createConformance } from "@execenv/conformance";
import { registerConformance } from "@execenv/conformance/vitest";
import { unwrap } from "@execenv/core";
import { labE2b, unavailable } from "@execenv/lab";
import { Sandbox } from "e2b";
import { afterAll, describe, expect, test } from "vitest";
import { e2bAccess } from "../clients.ts";
import { createLaneEnv } from "./lanes.ts";
import { CUTS, LOSS, STALLS, throughProxies } from "./proxies.ts";
import { expectReport } from "./reports.ts";
import { isOfOwnSandbox, isPlain, NEEDS_SMALL_DISK, SKIPS_OF_LAB_USER } from "./skips.ts";
import { registerSlowCases } from "./slow.ts";

/** A suite whose envs attach to one sandbox. A run makes about 100 of them. */
function inOneSandbox(template, faults = {}) {
  const owner = createLaneEnv("e2b", { template });
  afterAll(() => owner.destroy());
  const create = async (options) =>
    createLaneEnv("e2b", { ...options, template: undefined, sandboxId: unwrap(await owner.connect()).sandboxId });
  return createConformance({ create, faults });
}

const obstacle = unavailable("e2b");
if (obstacle) test("e2b keeps the contract", (context) => context.skip(obstacle));
else {
  describe("e2b", () => {
    // E2B's user is also in the group sudo, so it can change a file's group, and that case is not skipped.
    const skips = SKIPS_OF_LAB_USER.filter((id) => id !== "write.keeps-owner");
    registerConformance("attached", inOneSandbox("base"), { filter: isPlain, skips });

    const ownSandboxes = createConformance({ create: (options) => createLaneEnv("e2b", options) });
    registerConformance("a sandbox for each env", ownSandboxes, { filter: isOfOwnSandbox, skips: [] });

    const lockedDown = inOneSandbox("locked-down", { smallDisk: () => "/small" });
    registerConformance("locked down", lockedDown, { filter: NEEDS_SMALL_DISK, skips: [] });

    test("it keeps the contract when its connection fails or its sandbox is killed", { timeout: 180_000 }, async () => {
      const { create, faults } = throughProxies(labE2b().port, (proxyPort, options) => {
        const url = `http://127.0.0.1:${proxyPort}`;
        return createLaneEnv("e2b", { ...options, apiUrl: url, sandboxUrl: url });
      });
      async function loseEnvironment(env) {
        expect(await Sandbox.kill(unwrap(await env.connect()).sandboxId, e2bAccess())).toBe(true);
      }
      const suite = createConformance({ create, faults: { ...faults, loseEnvironment } });
      expectReport(await suite.run({ filter: "transport." }), [...CUTS, ...STALLS, LOSS]);
    });
  });
}

// The partial run on the newest SDK filters tests by name. The slow cases would still run in the background, so they
// are not registered.
if (process.env.EXECENV_E2B_NEWEST !== "part") registerSlowCases("e2b");
