import { randomBytes } from "node:crypto";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { unwrap } from "@execenv/core";
import { expect, test, vi } from "vitest";
import {
  at,
  describeOnLab,
  foreignSandbox,
  gatewayFor,
  processesOf,
  proxyFor,
  running,
  SOON,
  sandbox,
  stdoutOf,
} from "./fixtures.ts";
import { firstOf } from "./gateway.ts";

const MIB = 2 ** 20;
const LOST = { code: "transport_lost", mayHaveRun: true };
const untilIdle = (foreign) => vi.waitFor(async () => expect(await processesOf(foreign)).toEqual([]), SOON);

describeOnLab("the connection to a sandbox", () => {
  test("carries each small call in one request, on a connection that stays open while idle", async (context) => {
    const gateway = await gatewayFor(context);
    const { env } = sandbox(context, at(gateway));
    unwrap(await env.writeFile("f", "x"));
    // Longer than HTTP clients keep an idle connection by default.
    await sleep(5500);
    const { connections } = gateway;
    const calls = [
      () => env.exec("true"),
      () => env.writeFile("large", randomBytes(MIB)),
      () => env.exec("cat >/dev/null", { stdin: randomBytes(100_000) }),
      () => env.readBinaryFile("f"),
      () => env.fileInfo("f"),
      () => env.listDir("."),
      () => env.canonicalChain("f"),
      () => env.remove("f"),
    ];
    for (const [index, call] of calls.entries()) {
      gateway.requests.length = 0;
      unwrap(await call());
      expect(gateway.requests.map((request) => request.call)).toEqual(["SendInput"]);
      if (index === 0) expect(gateway.connections).toBe(connections);
      // Let the shell become idle, so that the next call reuses it and opens no other.
      await sleep(20);
    }
  });

  test("carries a large upload in order, in requests of bounded size", async (context) => {
    const gateway = await gatewayFor(context);
    const { env } = sandbox(context, at(gateway));
    const content = randomBytes(13 * MIB);
    unwrap(await env.writeFile("big", content));
    expect(content.equals(unwrap(await env.readBinaryFile("big")))).toBe(true);
    expect(Math.max(...gateway.requests.map(({ body }) => body.length))).toBeLessThan(6 * MIB);
    expect(gateway.requests.filter(({ headers }) => "connect-timeout-ms" in headers)).toEqual([]);
  });

  test("holds back a stream that is not read, for longer than a stall takes, and no other call", async (context) => {
    const { env } = sandbox(context, { keepAliveMs: 1000 });
    const command = env.execStream(`head -c ${40 * MIB} /dev/zero; touch done`);
    const events = command[Symbol.asyncIterator]();
    let event = (await events.next()).value;
    expect(await stdoutOf(env, "sleep 5; ls")).toBe("");
    let size = 0;
    for (; event.type === "stdout"; event = (await events.next()).value) size += event.data.length;
    expect([size, event]).toEqual([40 * MIB, { type: "exit", exitCode: 0 }]);
  });

  test("keeps a quiet command going through a proxy that closes what is idle", async (context) => {
    const proxy = await proxyFor(context);
    proxy.closeWhenIdle(3000);
    const { env } = sandbox(context, { ...at(proxy), keepAliveMs: 1000 });
    expect(await stdoutOf(env, "sleep 5; echo ok")).toBe("ok\n");
    expect(await stdoutOf(env, "echo again")).toBe("again\n");
  });

  test("never sends input again whose answer was lost", async (context) => {
    const gateway = await gatewayFor(context);
    const { env } = sandbox(context, at(gateway));
    unwrap(await env.exists("n"));
    gateway.intercept = firstOf("SendInput", 1, async ({ forward, cut }) => (await json(await forward())) && cut());
    expect((await env.exec("echo x >>n; sleep 20")).error).toMatchObject(LOST);
    expect(await stdoutOf(env, "cat n")).toBe("x\n");
  });

  test("ends a lost shell, and a command that reads or writes through it, once it is back", async (context) => {
    const [proxy, foreign] = [await proxyFor(context), await foreignSandbox(context)];
    const { env } = sandbox(context, { ...at(proxy), sandboxId: foreign.sandboxId, keepAliveMs: 1000 });
    const writer = await running(env, "echo $$ $PPID >>pids; while echo tick; do sleep 0.1; done");
    const reader = env.execStream("echo $$ $PPID >>pids; echo up; exec cat", { stdin: "pipe" });
    await reader[Symbol.asyncIterator]().next();
    proxy.stall();
    expect((await writer.result).error).toMatchObject({ ...LOST, message: expect.stringContaining("silent for 3 s") });
    expect((await reader.wait()).error).toMatchObject(LOST);
    const alive = async () =>
      (await foreign.commands.run("for p in $(cat pids); do [ -e /proc/$p/fd/0 ] && echo $p; done; true")).stdout;
    expect(await alive()).toMatch(/^(\d+\n){4}$/);
    proxy.cut();
    proxy.resume();
    await vi.waitFor(async () => expect(await alive()).toBe(""), SOON);
  });

  test("leaves nothing in an attached sandbox at destroy, not even a shell whose start was lost", async (context) => {
    const [gateway, foreign] = [await gatewayFor(context), await foreignSandbox(context)];
    const theirs = await foreign.commands.run("exec sleep 60", { background: true });
    gateway.intercept = firstOf("Start", 1, async ({ forward, cut }) => (await forward()).destroy() && cut());
    const { env, warnings } = sandbox(context, { ...at(gateway), sandboxId: foreign.sandboxId });
    expect((await env.connect()).error).toMatchObject({ code: "connect_failed", retryable: true });
    await Promise.all([1, 2, 3].map(() => stdoutOf(env, "sleep 0.1")));
    await env.destroy();
    await vi.waitFor(async () => expect(await processesOf(foreign)).toEqual(["sleep"]), SOON);
    expect([await theirs.kill(), warnings]).toEqual([true, []]);
  });

  test("warns at destroy if it cannot end its shells", async (context) => {
    const [gateway, foreign] = [await gatewayFor(context), await foreignSandbox(context)];
    gateway.intercept = firstOf("List", Infinity, ({ cut }) => cut());
    const { env, warnings } = sandbox(context, { ...at(gateway), sandboxId: foreign.sandboxId });
    unwrap(await env.connect());
    await env.destroy();
    expect(warnings).toEqual([expect.stringContaining("may still run in the sandbox")]);
  });

  test("works with an envd that has no default user and cannot close stdin", async (context) => {
    const foreign = await foreignSandbox(context, { template: "old-envd" });
    const { env } = sandbox(context, { sandboxId: foreign.sandboxId });
    expect(await stdoutOf(env, "id -un; cat", { stdin: "in" })).toBe("user\nin");
    await env.destroy();
    await untilIdle(foreign);
  });
});
