import { createConformance } from "@execenv/conformance";
import { unavailable } from "@execenv/lab";
import { afterAll, beforeAll, test } from "vitest";
import { IS_THOROUGH } from "../extent.ts";
import { createLaneEnv } from "./lanes.ts";
import { expectReport } from "./reports.ts";

const LONG = ["timeout.none", "destroy.stuck-write"];
const HUGE = ["output.huge", "read.huge-stream"];
/** The lanes that always run the cases of hundreds of MB. Every other lane shares that code with one of these two. */
const ALWAYS_HUGE = ["host", "ssh"];

/** The slow cases mostly wait, so they start first and run beside the file's other tests. Call it after those. */
export function registerSlowCases(name) {
  const obstacle = unavailable(name);
  const suite = createConformance({ name, create: (options) => createLaneEnv(name, options) });
  const ended = new AbortController();
  const leftOut = IS_THOROUGH || ALWAYS_HUGE.includes(name) ? [] : HUGE;
  const filter = ({ id, slow }) => slow && !leftOut.includes(id);
  let run;
  beforeAll(() => {
    if (!obstacle) run = suite.run({ filter, slow: true, abortSignal: ended.signal });
  });
  afterAll(async () => {
    ended.abort();
    await run;
  });

  test(`${name} passes the slow cases`, { timeout: 0 }, async (context) => {
    context.skip(obstacle !== undefined, obstacle);
    expectReport(
      await run,
      [...LONG, ...HUGE].filter((id) => !leftOut.includes(id)),
    );
  });
}
