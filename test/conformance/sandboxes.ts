import { createConformance } from "@execenv/conformance";
import { registerConformance } from "@execenv/conformance/vitest";
import { unwrap } from "@execenv/core";
import { unavailable } from "@execenv/lab";
import { expect, onTestFinished, test } from "vitest";
import { createLaneEnv } from "./lanes.ts";
import { CUTS, LOSS, STALL, throughProxies } from "./proxies.ts";
import { expectReport } from "./reports.ts";
import { isPlain, NEEDS_SMALL_DISK, SKIPS_OF_LAB_USER, SKIPS_OF_ROOT } from "./skips.ts";

/** These watch from one env what another leaves behind, so both have to attach to one sandbox. */
const NEED_ONE_TARGET = [
  "temp.goes-with-env",
  "connect.abort-all",
  "destroy.processes",
  "destroy.orphans",
  "destroy.keeps-attached",
];

/**
 * Registers the whole suite for an adapter that creates sandboxes, on both of the lab's images.
 *
 * - `attachTo(handle)` gives the options that attach to a sandbox, and `remove(handle)` removes one from outside.
 * - `address()` is where a proxy leads, and `via(port)` gives the options that go through it.
 * - `lockedDown()` gives options for a read-only root, a `noexec` workspace and /tmp, and a disk of 1 MiB at /small.
 */
export function registerSandboxes(kind, { attachTo, remove, address, via, lockedDown }) {
  const scenario = (title, need, run) =>
    test(`${kind} keeps the contract ${title}`, { timeout: 600_000 }, async (context) => {
      const obstacle = unavailable(need);
      context.skip(obstacle !== undefined, obstacle);
      await run();
    });

  for (const [name, skips] of [
    [kind, SKIPS_OF_LAB_USER],
    [`${kind}-busybox`, SKIPS_OF_ROOT],
  ]) {
    const obstacle = unavailable(name);
    const suite = createConformance({ name, create: (options) => createLaneEnv(name, options) });
    if (obstacle) test(`${name} keeps the contract`, (context) => context.skip(obstacle));
    else registerConformance(name, suite, { filter: hasOwnSandbox, skips });

    scenario(`when attached to a sandbox of ${name}`, name, async () => {
      const handle = unwrap(await openOwned(name).connect());
      const create = (options) => createLaneEnv(name, { ...options, image: undefined, ...attachTo(handle) });
      expectReport(await createConformance({ create }).run({ filter: NEED_ONE_TARGET }), NEED_ONE_TARGET);
    });
  }

  scenario("with a read-only root and a noexec workspace", `own-${kind}`, async () => {
    const probe = "cp /bin/true . && ./true; echo $?; touch ~/f 2>&1";
    const { stdout } = unwrap(await openOwned(kind, lockedDown()).exec(probe));
    expect(stdout).toMatch(/^126\n.*Read-only file system\n$/);
    const suite = createConformance({
      create: (options) => createLaneEnv(kind, { ...lockedDown(), ...options }),
      faults: { smallDisk: () => "/small" },
    });
    const filter = (each) => hasOwnSandbox(each) || NEEDS_SMALL_DISK.includes(each.id);
    const ids = suite.cases.filter(filter).map(({ id }) => id);
    expectReport(await suite.run({ filter }), ids, SKIPS_OF_LAB_USER);
  });

  scenario("when its link fails or its sandbox is removed", `own-${kind}`, async () => {
    const { create, faults } = throughProxies(address(), (port, options) =>
      createLaneEnv(kind, { ...options, ...via(port) }),
    );
    const loseEnvironment = async (env) => remove(unwrap(await env.connect()));
    const suite = createConformance({ create, faults: { ...faults, loseEnvironment } });
    expectReport(await suite.run({ filter: "transport." }), [...CUTS, STALL, LOSS]);
  });
}

function hasOwnSandbox(each) {
  return isPlain(each) && !NEED_ONE_TARGET.includes(each.id);
}

function openOwned(name, options) {
  const env = createLaneEnv(name, options);
  onTestFinished(() => env.destroy());
  return env;
}
