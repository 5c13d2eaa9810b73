import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { unwrap } from "@execenv/core";
import { startProxy } from "@execenv/lab";
import { expect, onTestFinished, test, vi } from "vitest";
import { isAlive, linger, SOON, startExecutor, startHub } from "./fixtures.ts";

async function proxyTo({ port }) {
  const proxy = await startProxy({ port });
  onTestFinished(() => proxy.stop());
  return proxy;
}

test("a device's link that goes silent fails the command on it, which ends, and spares a background one", async () => {
  const site = await startHub({ keepAliveMs: 1000 });
  const proxy = await proxyTo(site);
  const device = await site.online({ hub: site.urlVia(proxy.port), executor: { keepAliveMs: 1000 } });
  const env = site.env({ deviceId: device.id });
  const job = unwrap(await env.startBackground("echo up; sleep 60"));
  const { pid, running } = await linger(env, "echo x >>runs");

  proxy.stall();
  expect((await running).error).toMatchObject({
    code: "transport_lost",
    mayHaveRun: true,
    message: expect.stringContaining("silent"),
  });
  expect(await site.statusOf(device.id)).toBe("offline");
  await vi.waitUntil(() => !isAlive(pid), SOON);
  proxy.resume();
  await device.executor.connected(2);
  expect(unwrap(await env.pollBackground(job))).toMatchObject({ running: true, stdout: "up\n" });
  expect(unwrap(await env.readTextFile("runs"))).toBe("x\n");
});

test("after a cut of the device's link, the old commands are gone before the next call runs", async () => {
  const site = await startHub();
  const proxy = await proxyTo(site);
  const device = await site.online({ hub: site.urlVia(proxy.port) });
  const env = site.env({ deviceId: device.id, hub: site.hub });
  const { pid, running } = await linger(env, "trap '' TERM");
  proxy.cut();
  expect((await running).error.code).toBe("transport_lost");
  await device.executor.connected(2);
  expect(unwrap(await env.exec(`kill -0 ${pid}`)).exitCode).toBe(1);
});

test("an env's old socket, whose end the hub has not seen, is closed and drained before its new one is used", async () => {
  const site = await startHub();
  const { id: deviceId } = await site.online();
  const proxy = await proxyTo(site);
  const env = site.env({ deviceId, hub: site.urlVia(proxy.port), keepAliveMs: 700 });
  const { pid, running } = await linger(env, "trap '' TERM");
  proxy.strand();
  expect([(await running).error.code, isAlive(pid)]).toEqual(["transport_lost", true]);
  expect(unwrap(await env.exec(`kill -0 ${pid}`)).exitCode).toBe(1);
});

test("readers and writers that have stopped delay no call of their own env or another", async () => {
  const site = await startHub();
  const { id: deviceId } = await site.online();
  const [env, other] = [site.env({ deviceId }), site.env({ deviceId })];
  unwrap(await env.exec("truncate -s 1G big"));
  const reader = unwrap(await env.readStream("big")).getReader();
  const [flood, deaf] = [env.execStream("yes"), env.execStream("sleep 60", { stdin: "pipe" })];
  const writing = deaf.write(new Uint8Array(16 * 2 ** 20));
  await Promise.all([reader.read(), flood[Symbol.asyncIterator]().next()]);
  for (const each of [env, other]) expect(unwrap(await each.exec("sleep 0.2; echo ok")).stdout).toBe("ok\n");
  expect(await Promise.race([writing, Promise.resolve("held back")])).toBe("held back");
  unwrap(await deaf.kill());
  expect(unwrap(await deaf.wait()).exitCode).toBe(143);
});

test("more calls at once than a link takes queue, and all are answered", async () => {
  const site = await startHub();
  const env = site.env({ deviceId: (await site.online()).id });
  const answers = await Promise.all(Array.from({ length: 5000 }, () => env.exists("/")));
  expect(new Set(answers.map((answer) => unwrap(answer)))).toEqual(new Set([true]));
});

test("an executor that stops ends every command, undoes a write, and removes the temporary files", async () => {
  const site = await startHub();
  const device = await site.online();
  const warn = vi.fn();
  const env = site.env({ deviceId: device.id, leaseMs: 4000, logger: { warn } });
  const temporary = unwrap(await env.createTempFile());
  const job = unwrap(await env.startBackground("sleep 60"));
  const { pid } = await linger(env);
  writeFileSync(join(device.workspaceRoot, "f"), "old");
  async function* endless() {
    yield Buffer.from("new");
    await new Promise(() => {});
  }
  const writing = env.writeStream("f", endless());
  await vi.waitUntil(() => readdirSync(device.workspaceRoot).length === 2, SOON);

  unwrap(await device.executor.stop());
  expect([isAlive(pid), readdirSync(device.workspaceRoot)]).toEqual([false, ["f"]]);
  expect((await writing).error.code).toBe("transport_lost");
  await startExecutor(device).connected();
  expect([unwrap(await env.exists(temporary)), unwrap(await env.readTextFile("f"))]).toEqual([false, "old"]);
  expect(unwrap(await env.pollBackground(job))).toEqual(expect.not.objectContaining({ exitCode: expect.anything() }));
  await vi.waitFor(() => expect(warn).toHaveBeenCalledWith(expect.stringContaining("executor has restarted")), SOON);
});
