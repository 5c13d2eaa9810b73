import { once } from "node:events";
import { Writable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { unwrap } from "@execenv/core";
import { expect, test, vi } from "vitest";
import { eventually } from "./jobs.ts";
import { envOnChannels, runOutside, spawnChannel } from "./own-transport.ts";
import { privateEnv } from "./targets.ts";

/** A connected env on a network that can fall silent. `opensAtFailure` holds the count of opens at each failed renewal. */
async function envOnNetwork(context, options) {
  const { target } = await privateEnv(context, { userland: "dash-gnu" });
  const network = { hanging: false, silentUpTo: 0, opensAtFailure: [] };
  const open = vi.fn(async (argv, { abortSignal }) => {
    const number = open.mock.calls.length;
    if (network.hanging) throw await once(abortSignal, "abort");
    const channel = spawnChannel(target, argv);
    const stdin = channel.stdin.on("error", () => {});
    const write = (bytes, _encoding, done) => (number <= network.silentUpTo ? done() : stdin.write(bytes, done));
    return { ...channel, stdin: new Writable({ write }) };
  });
  const info = (message) => message.includes("renew the lease") && network.opensAtFailure.push(open.mock.calls.length);
  const env = envOnChannels(context, target, { open }, { leaseMs: 3000, logger: { info }, ...options });
  // onTestFinished hooks run in reverse order, so the env is destroyed over a network that works.
  context.onTestFinished(() => void (network.hanging = false));
  unwrap(await env.connect());
  const silence = () => {
    network.opensAtFailure = [];
    network.silentUpTo = open.mock.calls.length;
  };
  return { env, network, open, silence };
}

test("a renewal without an answer gets a new channel, and waits for none that hangs", async (context) => {
  const { env, network, open, silence } = await envOnNetwork(context);
  const opensBefore = open.mock.calls.length;
  network.hanging = true;
  await Promise.all(Array.from({ length: 8 }, async () => unwrap(await env.exists("f"))));
  expect(open.mock.calls.length).toBeGreaterThan(opensBefore);
  network.hanging = false;
  silence();
  await vi.waitUntil(() => network.opensAtFailure[0], { timeout: 30_000 });
  expect(network.opensAtFailure[0]).toBeGreaterThan(network.silentUpTo);
});

test("a call fails when no channel opens, though the lease keeps asking for new ones", async (context) => {
  const { env, network, silence } = await envOnNetwork(context, { connectTimeoutMs: 6000 });
  network.hanging = true;
  silence();
  await eventually(() => network.opensAtFailure).not.toEqual([]);
  expect((await env.exists("f")).error).toMatchObject({ code: "connect_failed", reason: "timeout" });
});

test("a command whose channel is lost, unseen by the target, ends although the diagnosis was slow", async (context) => {
  const { target } = await privateEnv(context, { userland: "dash-gnu" });
  const losses = [];
  const open = async (argv) => {
    const channel = spawnChannel(target, argv);
    const exited = new Promise((_resolve, reject) => losses.push(() => reject(new Error("reset"))));
    return { ...channel, exited, close() {} };
  };
  const env = envOnChannels(context, target, { open, diagnose: () => sleep(1000) });
  const onStdout = vi.fn();
  const running = env.exec("echo $$; exec sleep 60", { onStdout });
  const pid = Number(await vi.waitUntil(() => onStdout.mock.lastCall, { timeout: 20_000 }));
  for (const lose of losses) lose();
  expect((await running).error.code).toBe("transport_lost");
  await vi.waitFor(() => runOutside(target, `[ ! -e /proc/${pid}/fd/0 ]`), { timeout: 20_000 });
});
