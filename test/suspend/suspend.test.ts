// Suspending and resuming, on docker and e2b.
import { unwrap } from "@execenv/core";
import { labLanes, needs, startBackEnds } from "@execenv/lab";
import { describe, test } from "vitest";
import { createLaneEnv } from "../conformance/lanes.ts";
import { CHECKOUT } from "../root-package.ts";
import { runProgram } from "../run-program.ts";
import { startReplica } from "../sessions/fixtures.ts";
import { SERVICES } from "./services.ts";

startBackEnds(...SERVICES.map(({ lane }) => lane));

describe.concurrent.for(SERVICES)("$lane", ({ lane, need, stateOf, remove }) => {
  async function suspendedElsewhere(context) {
    needs(context, need);
    const argv = [process.execPath, "test/suspend/first-owner.js", JSON.stringify(labLanes()[lane])];
    const handle = JSON.parse(await runProgram(argv, { cwd: CHECKOUT }));
    context.onTestFinished(() => remove(handle).catch(() => {}));
    context.expect(await stateOf(handle)).toBe("paused");
    function resume(options = {}) {
      const env = createLaneEnv(lane, { resume: handle, ...options });
      context.onTestFinished(() => env.destroy());
      return env;
    }
    return { handle, resume };
  }

  test("another process resumes the sandbox with its files and its job, and removes it", async (context) => {
    const { expect } = context;
    const { handle, resume } = await suspendedElsewhere(context);
    expect(JSON.stringify(handle)).not.toMatch(/a-secret|until|e2b_/);
    const env = resume();
    expect(unwrap(await env.readTextFile("notes"))).toBe("kept");
    const [job] = unwrap(await env.listBackground());
    expect(job.running).toBe(true);
    unwrap(await env.writeFile("go", ""));
    expect(unwrap(await env.pollBackground(job.id, { waitMs: 20_000 })).stdout).toBe("a-secret\n");
    await env.destroy();
    await expect(stateOf(handle)).rejects.toThrow(/no such container|not found/i);
  });

  test("a resume that fails leaves the sandbox suspended, for the next", async (context) => {
    const { expect } = context;
    const { handle, resume } = await suspendedElsewhere(context);
    const failing = resume({ init: "exit 3" });
    expect((await failing.connect()).error).toMatchObject({ code: "connect_failed", reason: "init_failed" });
    await failing.destroy();
    expect(await stateOf(handle)).toBe("paused");
    expect(unwrap(await resume().listBackground())).toMatchObject([{ running: true }]);
  });

  test("a resume that fails does not pause a sandbox that was awake", async (context) => {
    needs(context, need);
    const crashed = await startReplica(context, labLanes()[lane]);
    await crashed.ask("open", {});
    const handle = await crashed.ask("handle");
    context.onTestFinished(() => remove(handle));
    await crashed.kill();
    const failing = createLaneEnv(lane, { resume: handle, init: "exit 3" });
    context.expect((await failing.connect()).error).toMatchObject({ reason: "init_failed" });
    await failing.destroy();
    context.expect(await stateOf(handle)).toBe("running");
  });

  test("a connect right after an aborted one finds the sandbox whole", async (context) => {
    const { resume } = await suspendedElsewhere(context);
    for (const afterMs of [5, 20, 60, 150]) {
      const env = resume();
      await env.connect(AbortSignal.timeout(afterMs));
      context.expect(unwrap(await env.exec("cat notes")).stdout).toBe("kept");
      unwrap(await env.suspend());
    }
  });

  test("a poll that overlaps a suspend gives no byte twice, and the private folder stays private", async (context) => {
    const { expect } = context;
    const { resume } = await suspendedElsewhere(context);
    const [first, second, third] = [resume(), resume(), resume()];
    const id = unwrap(await first.startBackground("echo one"));
    await expect.poll(async () => unwrap(await first.listBackground()).at(-1).running, { timeout: 20_000 }).toBe(false);
    const polling = first.pollBackground(id);
    unwrap(await first.suspend());
    expect(((await polling).value?.stdout ?? "") + unwrap(await second.pollBackground(id)).stdout).toBe("one\n");

    const folder = unwrap(await second.createTempFile()).replace(/\/[^/]*$/, "");
    unwrap(await second.remove(folder, { recursive: true }));
    unwrap(await second.suspend());
    expect(unwrap(await third.fileInfo(folder)).mode).toBe(0o700);
  });

  test("a handle that is malformed is invalid, and one whose sandbox was removed is environment_lost", async (context) => {
    const { expect } = context;
    const { handle, resume } = await suspendedElsewhere(context);
    for (const change of [{ tempName: "../.." }, { id: "../x", sandboxId: "../x" }]) {
      expect((await resume({ resume: { ...handle, ...change } }).connect()).error).toMatchObject({ code: "invalid" });
    }
    expect(await stateOf(handle)).toBe("paused");
    await remove(handle);
    expect((await resume().exec("true")).error).toMatchObject({ code: "environment_lost", retryable: false });
  });
});
