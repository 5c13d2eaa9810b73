import { setTimeout as sleep } from "node:timers/promises";
import { unwrap } from "@execenv/core";
import { startE2b } from "@execenv/lab";
import { Sandbox } from "e2b";
import { expect, test, vi } from "vitest";
import {
  accessTo,
  at,
  describeOnLab,
  foreignSandbox,
  gatewayFor,
  idOf,
  running,
  SOON,
  sandbox,
  sdkOptions,
  stdoutOf,
} from "./fixtures.ts";
import { firstOf } from "./gateway.ts";

const renewals = ({ requests }) => requests.filter(({ call }) => call === "refreshes");
const EXPIRED = { code: "environment_lost", reason: "expired", retryable: false };

describeOnLab("a sandbox's lifetime", () => {
  test("is renewed while the env is open, through an outage, and no longer after destroy", async (context) => {
    const gateway = await gatewayFor(context);
    gateway.intercept = firstOf("refreshes", 3, ({ cut }) => cut());
    const { env, warnings } = sandbox(context, { ...at(gateway), lifetimeMs: 6000 });
    expect(await stdoutOf(env, "sleep 7; echo ok")).toBe("ok\n");
    expect(unwrap(await env.exists("f"))).toBe(false);
    expect(warnings).toEqual([expect.stringContaining("Could not renew")]);
    await env.destroy();
    const count = gateway.requests.length;
    await sleep(2200);
    expect(gateway.requests).toHaveLength(count);
  });

  test("is not shortened by attaching or by renewing", async (context) => {
    const gateway = await gatewayFor(context);
    const foreign = await foreignSandbox(context, { timeoutMs: 1_800_000 });
    const { endAt } = await foreign.getInfo();
    const { env } = sandbox(context, { ...at(gateway), sandboxId: foreign.sandboxId, lifetimeMs: 1000 });
    unwrap(await env.connect());
    await vi.waitFor(() => expect(renewals(gateway).length).toBeGreaterThan(1), SOON);
    await env.destroy();
    expect((await foreign.getInfo()).endAt).toEqual(endAt);
  });

  test("is lengthened by attaching", async (context) => {
    const foreign = await foreignSandbox(context, { timeoutMs: 30_000 });
    unwrap(await sandbox(context, { sandboxId: foreign.sandboxId }).env.connect());
    expect((await foreign.getInfo()).endAt - Date.now()).toBeGreaterThan(240_000);
  });

  test("ends as environment_lost when no renewal gets through, never as a timeout or a missing file", async (context) => {
    const gateway = await gatewayFor(context);
    gateway.intercept = firstOf("refreshes", Infinity, ({ answer }) => answer(500, "Broken"));
    const { env } = sandbox(context, { ...at(gateway), lifetimeMs: 4000 });
    expect((await env.exec("sleep 20")).error).toMatchObject(EXPIRED);
    expect((await env.exists("f")).error).toMatchObject(EXPIRED);
  });

  test("is renewed up to the plan's maximum, and then ends as expired", async (context) => {
    await using server = await startE2b({ maxLifetimeMs: 9000 });
    const { env, warnings } = sandbox(context, { ...accessTo(server), lifetimeMs: 6000 });
    const start = performance.now();
    expect((await env.exec("sleep 30")).error).toMatchObject(EXPIRED);
    expect(performance.now() - start).toBeGreaterThan(8500);
    await env.destroy();
    expect(warnings.filter((warning) => !warning.includes("Max instance length"))).toEqual([]);
  });

  test("ends as removed when someone else kills it, and destroy has nothing to complain of", async (context) => {
    const foreign = await foreignSandbox(context);
    const { env, warnings } = sandbox(context, { sandboxId: foreign.sandboxId });
    const { result } = await running(env, "echo up; sleep 20");
    await foreign.kill();
    expect((await result).error).toMatchObject({ code: "environment_lost", reason: "removed" });
    await env.destroy();
    expect(warnings).toEqual([]);
  });

  test("goes on when E2B says once, wrongly, that the sandbox is not found", async (context) => {
    const gateway = await gatewayFor(context);
    let lies = 1;
    gateway.intercept = ({ method }, { answer }) => method === "GET" && lies-- > 0 && answer(404, { message: "none" });
    const { env } = sandbox(context, { ...at(gateway), lifetimeMs: 6000 });
    unwrap(await env.connect());
    await vi.waitFor(() => expect(lies).toBeLessThan(0), SOON);
    expect(await stdoutOf(env, "echo ok")).toBe("ok\n");
  });

  test("is read by E2B's clock, which may be far from ours", async (context) => {
    const [gateway, foreign] = [await gatewayFor(context), await foreignSandbox(context)];
    const inAnHour = { date: new Date(Date.now() + 3_600_000).toUTCString() };
    const { env } = sandbox(context, { ...at(gateway), sandboxId: foreign.sandboxId });
    const { result } = await running(env, "echo up; sleep 20");
    gateway.intercept = ({ path }, { answer }) => path.startsWith("/sandboxes") && answer(404, {}, inAnHour);
    await foreign.kill();
    expect((await result).error).toMatchObject(EXPIRED);
  });

  test("stands still while someone has paused it, and the env carries on once it is resumed", async (context) => {
    const gateway = await gatewayFor(context);
    const { env } = sandbox(context, { ...at(gateway), lifetimeMs: 6000 });
    const id = await idOf(env);
    const { result } = await running(env, "echo kept >f; echo up; sleep 20");
    await Sandbox.pause(id, sdkOptions());
    const paused = { code: "transport_lost", reason: "paused", retryable: true };
    expect((await result).error).toMatchObject({ ...paused, mayHaveRun: true });
    const before = renewals(gateway).length;
    await vi.waitFor(() => expect(renewals(gateway).length).toBeGreaterThan(before + 1), SOON);
    // It would wake a sandbox that resumes by itself.
    expect(gateway.requests.filter(({ call }) => call === "List")).toEqual([]);
    expect((await env.exists("f")).error).toMatchObject({ ...paused, mayHaveRun: false });
    expect((await Sandbox.getInfo(id, sdkOptions())).state).toBe("paused");
    unwrap(await sandbox(context, { sandboxId: id }).env.connect());
    expect(unwrap(await env.readTextFile("f"))).toBe("kept\n");
  });
});
