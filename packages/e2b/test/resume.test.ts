import { setTimeout as sleep } from "node:timers/promises";
import { unwrap } from "@execenv/core";
import { Sandbox } from "e2b";
import { expect, test } from "vitest";
import { at, describeOnLab, gatewayFor, sandbox, sdkOptions } from "./fixtures.ts";
import { firstOf } from "./gateway.ts";

const late = async ({ forward, relay }) => relay(await sleep(3000, await forward()));

describeOnLab("a resume that E2B carries out, but whose answer", () => {
  test.for([
    ["is cut off", async ({ forward, cut }) => (await forward()).destroy() && cut(), undefined],
    ["comes after the connect has timed out", late, 2500],
  ])("%s, leaves the sandbox suspended", async ([, disturb, connectTimeoutMs], context) => {
    const { env } = sandbox(context);
    unwrap(await env.writeFile("notes", "kept"));
    const resume = unwrap(await env.suspend());

    const gateway = await gatewayFor(context);
    gateway.intercept = firstOf("connect", 1, disturb);
    const failing = sandbox(context, { ...at(gateway), connectTimeoutMs, resume });
    expect((await failing.env.connect()).error).toMatchObject({ code: "connect_failed", retryable: true });
    await failing.env.destroy();
    expect([(await Sandbox.getInfo(resume.sandboxId, sdkOptions())).state, failing.warnings]).toEqual(["paused", []]);
    expect(unwrap(await sandbox(context, { resume }).env.readTextFile("notes"))).toBe("kept");
  });
});
