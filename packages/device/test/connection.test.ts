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

test("a device's connection that goes silent fails the command on it, which ends, and spares a background one", async () => {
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

test("after a cut of the device's connection, the old commands are gone before the next call runs", async () => {
  const site = await startHub();
  const proxy = await proxyTo(site);
  const device = await site.online({ hub: site.urlVia(proxy.port) });
  const env = site.env({ deviceId: device.id, hub: site.hub });
  const { pid, running } = await linger(env, "trap '' TERM");
  proxy.cut();
  expect((await running).error.code).toBe("transport_lost");
  await device.executor.connected(2);
  expect(unwrap(await env.exec(`test -e /proc/${pid}/fd/0`)).exitCode).toBe(1);
});

test("an env's old socket, whose end the hub has not seen, is closed and drained before its new one is used", async () => {
  const site = await startHub();
  const { id: deviceId } = await site.online();
  const proxy = await proxyTo(site);
  const env = site.env({ deviceId, hub: site.urlVia(proxy.port), keepAliveMs: 700 });
  const { pid, running } = await linger(env, "trap '' TERM");
  proxy.strand();
  expect([(await running).error.code, isAlive(pid)]).toEqual(["transport_lost", true]);
  expect(unwrap(await env.exec(`test -e /proc/${pid}/fd/0`)).exitCode).toBe(1);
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

test("more calls at once than a connection allows are queued, and all are answered", async () => {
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

test("an attempt to reconnect that was given up does not oust the one that followed it", async () => {
  const authorize = vi.fn(async () => true);
  const site = await startHub({ authorize });
  const { id: deviceId } = await site.online();
  const proxy = await proxyTo(site);
  const env = site.env({ deviceId, hub: site.urlVia(proxy.port) });
  const { running } = await linger(env);
  const slow = vi.fn();
  authorize.mockImplementationOnce(() => new Promise(slow));
  proxy.cut();
  await running;
  const givenUp = env.exists("/");
  const [allow] = await vi.waitUntil(() => slow.mock.lastCall, SOON);
  proxy.cut();
  expect((await givenUp).error.code).toBe("connect_failed");

  const command = env.execStream("echo up; cat", { stdin: "pipe" });
  await command[Symbol.asyncIterator]().next();
  allow(true);
  await vi.waitUntil(() => site.log.join().includes("overtaken"), SOON);
  unwrap(await command.closeStdin());
  expect(unwrap(await command.wait()).exitCode).toBe(0);
});

test("transfers go on through a server whose sockets buffer more than usual", async () => {
  const site = await startHub({}, { highWaterMark: 2 ** 20 });
  const env = site.env({ deviceId: (await site.online()).id, hub: site.hub });
  await Promise.all([1, 2, 3, 4].map(async (name) => unwrap(await env.writeFile(`${name}`, new Uint8Array(200_000)))));
  expect(unwrap(await env.listDir(".")).map(({ size }) => size)).toEqual(Array(4).fill(200_000));
});

test("a kill gets through when another env has opened all the calls that the device takes", async () => {
  const site = await startHub();
  let isShown = true;
  const onCommand = () => (isShown ? undefined : new Promise(() => {}));
  const { id: deviceId } = await site.online({ executor: { onCommand } });
  const [env, greedy] = [site.env({ deviceId, hub: site.hub }), site.env({ deviceId, hub: site.hub })];
  const command = env.execStream("echo up; sleep 60");
  await Promise.all([command[Symbol.asyncIterator]().next(), greedy.connect()]);
  isShown = false;
  const streams = Array.from({ length: 4096 }, () => greedy.execStream("true"));
  expect((await streams.at(-1).wait()).error).toMatchObject({
    code: "device.busy",
    retryable: true,
    mayHaveRun: false,
  });
  unwrap(await command.kill());
  expect(unwrap(await command.wait()).exitCode).toBe(143);
});
