import { createConformance } from "@execenv/conformance";
import { registerConformance } from "@execenv/conformance/vitest";
import { unavailable } from "@execenv/lab";
import { afterAll, beforeAll, test } from "vitest";
import { createLaneEnv, SHARED_LANES } from "./lanes.ts";
import { expectReport } from "./reports.ts";
import { isPlain, SKIPS_OF_LAB_USER, SLOW, skipsOfThisUser } from "./skips.ts";

const SLOW_LANES = ["host", "ssh"];

const suiteOf = (name) => createConformance({ name, create: (options) => createLaneEnv(name, options) });

// The slow cases mostly wait, so they start first and run beside all the lanes below.
const slowRuns = new Map();
const ended = new AbortController();
beforeAll(() => {
  for (const name of SLOW_LANES.filter((lane) => !unavailable(lane))) {
    slowRuns.set(name, suiteOf(name).run({ filter: ({ slow }) => slow, slow: true, abortSignal: ended.signal }));
  }
});
afterAll(async () => {
  ended.abort();
  await Promise.all(slowRuns.values());
});

for (const name of SHARED_LANES) {
  const obstacle = unavailable(name);
  const skips = name === "host" ? skipsOfThisUser() : SKIPS_OF_LAB_USER;
  if (obstacle) test(`${name} keeps the contract`, (context) => context.skip(obstacle));
  else registerConformance(name, suiteOf(name), { filter: isPlain, skips });
}

test.for(SLOW_LANES)("%s passes the slow cases", { timeout: 0 }, async (name, context) => {
  context.skip(!slowRuns.has(name), unavailable(name));
  expectReport(await slowRuns.get(name), SLOW);
});
