import { createConformance } from "@execenv/conformance";
import { registerConformance } from "@execenv/conformance/vitest";
import { unavailable } from "@execenv/lab";
import { test } from "vitest";
import { createLaneEnv, SHARED_LANES } from "./lanes.ts";
import { isPlain, SKIPS_OF_LAB_USER, skipsOfThisUser } from "./skips.ts";
import { registerSlowCases } from "./slow.ts";

for (const name of SHARED_LANES) {
  const obstacle = unavailable(name);
  const skips = name === "host" ? skipsOfThisUser() : SKIPS_OF_LAB_USER;
  const suite = createConformance({ name, create: (options) => createLaneEnv(name, options) });
  if (obstacle) test(`${name} keeps the contract`, (context) => context.skip(obstacle));
  else registerConformance(name, suite, { filter: isPlain, skips });
}

registerSlowCases("host");
registerSlowCases("ssh");
