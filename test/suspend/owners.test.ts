// A handle can be given to any number of envs, and at most one of them may own the docker or e2b sandbox.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { unwrap } from "@execenv/core";
import { labLanes, needs, startBackEnds, startProxy } from "@execenv/lab";
import { Sandbox } from "e2b";
import { describe, test } from "vitest";
import { dockerSocket, e2bAccess } from "../clients.ts";
import { createLaneEnv } from "../conformance/lanes.ts";
import { CHECKOUT } from "../root-package.ts";
import { SERVICES } from "./services.ts";

const IN_USE = { code: "connect_failed", reason: "in_use", retryable: true };

/** Under another host name, a process counts as one of another machine: nobody here can look it up. */
const ELSEWHERE = ["unshare", "--uts", "sh", "-c", 'echo elsewhere >/proc/sys/kernel/hostname && exec "$@"', "sh"];

startBackEnds(...SERVICES.map(({ lane }) => lane));

describe.concurrent.for(SERVICES)("on $lane", ({ lane, need, stateOf, pause, remove }) => {
  // On E2B, this is how long it takes to see that an owner on another machine has stopped renewing.
  const brief = lane === "e2b" ? { lifetimeMs: 15_000 } : {};

  function envFor(context, options = {}) {
    needs(context, need);
    const env = createLaneEnv(lane, options);
    context.onTestFinished(() => env.destroy());
    return env;
  }

  async function owner(context, options = {}) {
    const env = envFor(context, options);
    unwrap(await env.writeFile("notes", "kept"));
    const handle = unwrap(await env.connect());
    context.onTestFinished(() => remove(handle).catch(() => {}));
    return { env, handle };
  }

  async function ownerElsewhere(context) {
    needs(context, need, "root");
    const { type, options } = labLanes()[lane];
    const setting = JSON.stringify({ type, options: { ...options, ...brief } });
    const [program, ...args] = [...ELSEWHERE, process.execPath, "test/suspend/live-owner.js", setting];
    const child = spawn(program, args, { cwd: CHECKOUT, stdio: ["pipe", "pipe", "inherit"] });
    context.onTestFinished(() => void child.kill("SIGKILL"));
    const { value: line } = await createInterface(child.stdout)[Symbol.asyncIterator]().next();
    const handle = JSON.parse(line);
    context.onTestFinished(() => remove(handle).catch(() => {}));
    return { child, handle };
  }

  test("a sandbox whose creator lives cannot be resumed, and the attempt does it no harm", async (context) => {
    const { env, handle } = await owner(context);
    const second = envFor(context, { resume: handle });
    context.expect((await second.connect()).error).toMatchObject(IN_USE);
    await second.destroy();
    context.expect(unwrap(await env.exec("cat notes")).stdout).toBe("kept");
    await env.destroy();
    await context.expect(stateOf(handle)).rejects.toThrow(/no such container|not found/i);
  });

  test("of several envs that resume a handle at once, one owns the sandbox, until it suspends it", async (context) => {
    const { expect } = context;
    const handle = unwrap(await (await owner(context)).env.suspend());
    const envs = [1, 2, 3].map(() => envFor(context, { resume: handle }));
    const results = await Promise.all(envs.map((env) => env.connect()));
    expect(results.filter(({ ok }) => !ok).map(({ error }) => error)).toMatchObject([IN_USE, IN_USE]);
    const [winner] = envs.splice(
      results.findIndex(({ ok }) => ok),
      1,
    );
    await envs[0].destroy();
    expect(unwrap(await winner.exec("cat notes")).stdout).toBe("kept");
    unwrap(await winner.suspend());
    expect(unwrap(await envs[1].exec("cat notes")).stdout).toBe("kept");
  });

  test("a sandbox whose owner lives on another machine cannot be resumed", async (context) => {
    const { handle } = await ownerElsewhere(context);
    const second = envFor(context, { ...brief, resume: handle });
    context.expect((await second.connect()).error).toMatchObject(IN_USE);
    await second.destroy();
    context.expect(await stateOf(handle)).toBe("running");
  });

  test("of two envs that resume a sandbox whose owner has crashed on another machine, one owns it", async (context) => {
    const { expect } = context;
    const { child, handle } = await ownerElsewhere(context);
    child.kill("SIGKILL");
    await once(child, "exit");
    const envs = [1, 2].map(() => envFor(context, { ...brief, resume: handle }));
    const results = await Promise.all(envs.map((env) => env.connect()));
    expect(results.filter(({ ok }) => !ok).map(({ error }) => error)).toMatchObject([IN_USE]);
    const winner = envs[results.findIndex(({ ok }) => ok)];
    expect(unwrap(await winner.exec("cat notes")).stdout).toBe("kept");
    await winner.destroy();
    await expect(stateOf(handle)).rejects.toThrow(/no such container|not found/i);
  });

  test("an env whose sandbox has been taken over can neither suspend nor remove it", async (context) => {
    const { env, handle } = await owner(context);
    // A sandbox that was paused outside execenv may be resumed by anyone who has its handle.
    await pause(handle);
    const successor = envFor(context, { resume: handle });
    unwrap(await successor.connect());
    context.expect((await env.suspend()).error).toMatchObject({ code: "environment_lost", reason: "taken_over" });
    await env.destroy();
    context.expect(unwrap(await successor.exec("cat notes")).stdout).toBe("kept");
  });

  test("a former owner's destroy leaves the new owner's temporary files and background commands", async (context) => {
    const { env, handle } = await owner(context);
    await pause(handle);
    const successor = envFor(context, { resume: handle });
    const file = unwrap(await successor.createTempFile());
    const job = unwrap(await successor.startBackground("echo started; sleep 600"));
    await env.destroy();
    context.expect(unwrap(await successor.exists(file))).toBe(true);
    const poll = unwrap(await successor.pollBackground(job, { waitMs: 20_000 }));
    context.expect(poll).toMatchObject({ stdout: "started\n", running: true });
  });

  test.runIf(lane === "docker")(
    "an owner that was cut off finds its container taken over, and leaves it whole",
    async (context) => {
      needs(context, need);
      await using proxy = await startProxy({ port: dockerSocket() });
      const { env, handle } = await owner(context, { dockerHost: `tcp://127.0.0.1:${proxy.port}` });
      const file = unwrap(await env.createTempFile());
      proxy.stall();
      proxy.cut();
      const successor = envFor(context, { resume: handle });
      unwrap(await successor.connect());
      proxy.resume();
      context
        .expect((await env.exec("rm notes")).error)
        .toMatchObject({ code: "environment_lost", reason: "taken_over" });
      await env.destroy();
      context.expect(unwrap(await successor.exec(["cat", "notes", file])).stdout).toBe("kept");
      context.expect(unwrap(await successor.exists(file))).toBe(true);
    },
  );

  test.runIf(lane === "e2b")(
    "a sandbox whose deadline is too far off to show renewals is resumed only once it is paused",
    async (context) => {
      const { handle } = await ownerElsewhere(context);
      await Sandbox.setTimeout(handle.sandboxId, 600_000, e2bAccess());
      const second = envFor(context, { ...brief, resume: handle });
      const message = context.expect.stringContaining("pause");
      context.expect((await second.connect()).error).toMatchObject({ ...IN_USE, message });
      await pause(handle);
      context.expect(unwrap(await second.exec("cat notes")).stdout).toBe("kept");
    },
  );
});
