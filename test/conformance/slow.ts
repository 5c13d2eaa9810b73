import { createConformance } from "@execenv/conformance";
import { unavailable } from "@execenv/lab";
import { afterAll, beforeAll, test } from "vitest";
import { createLaneEnv } from "./lanes.ts";
import { expectReport } from "./reports.ts";

const SLOW = ["output.huge", "timeout.none", "read.huge-stream", "destroy.stuck-write"];

/** The slow cases mostly wait, so they start first and run beside the file's other tests. Call it after those. */
export function registerSlowCases(name) {
  const obstacle = unavailable(name);
  const suite = createConformance({ name, create: (options) => createLaneEnv(name, options) });
  const ended = new AbortController();
  let run;
  beforeAll(() => {
    if (!obstacle) run = suite.run({ filter: ({ slow }) => slow, slow: true, abortSignal: ended.signal });
  });
  afterAll(async () => {
    ended.abort();
    await run;
  });

  test(`${name} passes the slow cases`, { timeout: 0 }, async (context) => {
    context.skip(obstacle !== undefined, obstacle);
    expectReport(await run, SLOW);
  });
}
