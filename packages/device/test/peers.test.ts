import { createPrivateKey, sign } from "node:crypto";
import { on, once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { unwrap } from "@execenv/core";
import { expect, onTestFinished, test, vi } from "vitest";
import { WebSocket } from "ws";
import { decodeFrame, encodeFrame } from "../src/protocol/frames.ts";
import { isAlive, SOON, startHub, TOKENS } from "./fixtures.ts";

const HELLO = { versions: [1], features: ["ports"] };
const greeting = (value) => encodeFrame({ type: "greeting", call: 0, value });
const data = (call, channel, bytes) => encodeFrame({ type: "data", call, channel, bytes: Buffer.from(bytes) });
const open = (call, method) => encodeFrame({ type: "open", call, value: { method } });

/** Connects a raw WebSocket that can send anything. `next` waits for the next frame of a type. */
async function rawPeer({ url }, route) {
  const socket = new WebSocket(`${url}/${route}`, { headers: { authorization: `Bearer ${TOKENS.service}` } });
  onTestFinished(() => socket.terminate());
  const messages = on(socket, "message");
  const closed = once(socket, "close");
  await once(socket, "open");
  async function next(type) {
    for (let count = 0; count < 1000; count++) {
      const frame = decodeFrame((await messages.next()).value[0]);
      if (frame.type === type) return frame;
    }
    throw new Error(`No ${type} came.`);
  }
  return {
    send: (...all) => all.forEach((message) => socket.send(message)),
    next,
    closed,
    cut: () => socket.terminate(),
  };
}

async function rawEnv(site, deviceId) {
  const peer = await rawPeer(site, "env");
  peer.send(greeting({ ...HELLO, env: { id: "raw", leaseMs: 60_000 }, placement: { deviceId }, attempt: 0 }));
  await peer.next("greeting");
  return peer;
}

async function rawDevice(site, { id, stateDir }, reused) {
  const peer = await rawPeer(site, "device");
  peer.send(greeting({ ...HELLO, deviceId: id }));
  const { challenge } = (await peer.next("greeting")).value;
  const key = createPrivateKey(JSON.parse(readFileSync(join(stateDir, "device.json"), "utf8")).privateKey);
  const signature =
    reused ?? sign(null, Buffer.from(`execenv device proof 1\n${id}\n${challenge}`), key).toString("base64url");
  peer.send(greeting({ signature }));
  return { ...peer, signature };
}

test("a malformed frame ends that one peer with a reason, while another's command runs on", async () => {
  const site = await startHub();
  const { id: deviceId } = await site.online();
  const bystander = site.env({ deviceId }).execStream("cat", { stdin: "pipe" });
  const sleep = { id: "a", command: "sleep 60", cwd: "/", env: {}, hasInput: true, mergeStderr: false };
  const flood = Array(40).fill(data(1, "bytes", Buffer.alloc(128 * 1024)));
  for (const [messages, reason] of [
    [["text"], "a text message"],
    [[Buffer.of(3)], "a frame of 1 bytes"],
    [[Buffer.alloc(9, 99)], "unknown type 99"],
    [[greeting({})], "never opened"],
    [[data(7, "bytes", "x")], "never opened"],
    [[open(1, "env.renew"), open(1, "env.renew")], "an earlier call"],
    [[open(1, "env.renew"), encodeFrame({ type: "close", call: 1 })], "the wrong end"],
    [[open(1, "env.renew"), encodeFrame({ type: "credit", call: 1, amount: 1 })], "credit for data"],
    [[open(1, "command.run"), data(1, "value", JSON.stringify(sleep)), ...flood], "more data than it had credit"],
  ]) {
    const peer = await rawEnv(site, deviceId);
    for (const message of messages) peer.send(message);
    expect((await peer.next("goodbye")).value).toMatchObject({
      code: "device.protocol_error",
      message: expect.stringContaining(reason),
    });
    await peer.closed;
  }
  const oversized = await rawEnv(site, deviceId);
  oversized.send(Buffer.alloc(256 * 1024));
  expect((await oversized.closed)[0]).toBe(1009);

  unwrap(await bystander.closeStdin());
  expect(unwrap(await bystander.wait()).exitCode).toBe(0);
});

test.for(["env", "device"])("at /%s, an unknown version or a bad hello is refused with a reason", async (route) => {
  const site = await startHub();
  for (const [message, code] of [
    [greeting({ versions: [7, 8] }), "device.version_unsupported"],
    [greeting(null), "device.protocol_error"],
    [greeting({ ...HELLO, deviceId: "../x\n" }), "device.protocol_error"],
    [open(1, "env.renew"), "device.protocol_error"],
  ]) {
    const peer = await rawPeer(site, route);
    peer.send(message);
    expect((await peer.next("goodbye")).value.code).toBe(code);
  }
  expect(site.log.join()).not.toContain("\n");
});

test("a hello agrees on the newest version and the features that both know, and a proof works once", async () => {
  const site = await startHub();
  const device = await site.enroll();
  const later = await rawPeer(site, "device");
  later.send(greeting({ versions: [1, 2], features: ["ports", "teleport"], deviceId: device.id }));
  expect((await later.next("greeting")).value).toMatchObject({ version: 1, features: ["ports"] });

  const { signature, next } = await rawDevice(site, device);
  await next("greeting");
  const replay = await rawDevice(site, device, signature);
  expect((await replay.next("goodbye")).value.code).toBe("auth_failed");
  expect(await site.statusOf(device.id)).toBe("online");
});

test("a bad request fails its own call, and no path or cwd may be relative", async () => {
  const site = await startHub();
  const { id, executor } = await site.online();
  const peer = await rawEnv(site, id);
  const launch = { id: "a", command: "true", cwd: "~", env: {}, hasInput: false, mergeStderr: false };
  let call = 0;
  for (const [method, request, code] of [
    ["file.info", '{"path":"relative"}', "device.protocol_error"],
    ["command.run", JSON.stringify(launch), "device.protocol_error"],
    ["file.info", "{", "device.protocol_error"],
    ["constructor", "{}", "not_supported"],
    ["file.info", '{"path":"/"}', undefined],
  ]) {
    peer.send(open(++call, method), data(call, "value", request));
    expect((await peer.next("close")).value?.code).toBe(code);
  }
  expect(executor.commands).toEqual([]);
});

test("the closing of an env runs every step, though its caller cancels it and hangs up midway", async () => {
  const site = await startHub();
  const { id, workspaceRoot: cwd } = await site.online();
  const peer = await rawEnv(site, id);
  const ask = (call, method, request) => peer.send(open(call, method), data(call, "value", JSON.stringify(request)));
  const noted = (name) => existsSync(join(cwd, name)) && readFileSync(join(cwd, name), "utf8");

  ask(1, "file.createTemp", { name: "temporary", kind: "file" });
  const temporary = JSON.parse(Buffer.from((await peer.next("data")).bytes).toString());
  const command = "trap 'echo x >termed' TERM; sleep 60 & echo $$ >pid; wait; exec sleep 60";
  ask(2, "job.start", { id: "a", command, cwd, env: {}, keptBytes: 1024 });
  const pid = Number(await vi.waitUntil(() => noted("pid"), SOON));
  expect([isAlive(pid), existsSync(temporary)]).toEqual([true, true]);

  ask(3, "env.close", {});
  await vi.waitUntil(() => noted("termed") || !isAlive(pid), SOON);
  peer.send(encodeFrame({ type: "cancel", call: 3 }));
  peer.cut();
  await vi.waitFor(() => expect([isAlive(pid), existsSync(temporary)]).toEqual([false, false]), SOON);
});

test("what a device answers is checked, and cannot forge a line in an error or a log", async () => {
  const site = await startHub();
  const device = await site.enroll();
  const peer = await rawDevice(site, device);
  await peer.next("greeting");
  const close = (call, value) => encodeFrame({ type: "close", call, value });
  const answerNext = async (...answers) => {
    const { call } = await peer.next("open");
    peer.send(...answers.map((answer) => answer(call)));
  };
  const withValue = (value) => (call) => data(call, "value", JSON.stringify(value));
  const forged = { code: "unknown", message: "a\nforged\u2028line\x1b[2J" };

  const env = site.env({ deviceId: device.id });
  const target = { os: "linux", pathStyle: "posix", shell: "sh" };
  void answerNext(withValue({ incarnation: "a", target, isHomeDeclared: false }), close);
  unwrap(await env.connect());
  expect([env.supports("ports"), env.supports("pty")]).toEqual([true, false]);

  for (const [call, answer] of [
    [() => env.fileInfo("/"), withValue({ name: 1 })],
    [() => env.readBinaryFile("/f"), withValue(2 ** 40)],
    [() => env.exec("true"), withValue({ event: "finished", outputOpen: false })],
    [() => env.exec("true"), (id) => data(id, "bytes", "no status")],
  ]) {
    void answerNext(answer, close);
    expect((await call()).error).toMatchObject({ code: "device.protocol_error", mayHaveRun: true });
  }
  void answerNext((call) => close(call, forged));
  const { message } = (await env.fileInfo("/")).error;
  peer.send(encodeFrame({ type: "goodbye", call: 0, value: forged }));
  await site.awaitStatus(device.id, "offline");
  for (const text of [message, site.log.join()]) expect(text).toContain("a\\nforged\\u2028line\\u001b[2J");
  await site.hub.revoke(device.id);
});

test("silent sockets keep no executor out, since the oldest makes room", async () => {
  const site = await startHub();
  const silent = [];
  while (silent.length < 64) silent.push(await rawPeer(site, "device"));
  await site.online();
  await silent[0].closed;
  expect(site.log.join()).toContain("Too many executors");
});
