import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { unwrap } from "@execenv/core";
import { createDeviceEnv, createHub, enrollDevice, runExecutor } from "@execenv/device";
import { expect, test, vi } from "vitest";
import { run } from "../sessions/fixtures.ts";
import { fixtureJson, unpack } from "./fixtures.ts";

const { devices, bindings, invite } = fixtureJson("hub-and-devices");

async function startHub(context) {
  const folder = unpack(context, "hub-and-devices");
  const hub = createHub({ store: join(folder, "hub") });
  const server = createServer();
  hub.attach(server);
  await once(server.listen(0, "127.0.0.1"), "listening");
  const stop = new AbortController();
  context.onTestFinished(async () => {
    stop.abort();
    await hub.close();
    server.close();
  });
  const url = `http://127.0.0.1:${server.address().port}/execenv`;

  /** The port in the identity may be taken here, so that alone is replaced. */
  function runDevice(name, logger?) {
    const file = join(folder, name, "device.json");
    writeFileSync(file, readFileSync(file, "utf8").replace(/127\.0\.0\.1:\d+/, new URL(url).host));
    return runExecutor({ stateDir: join(folder, name), onCommand() {}, logger, abortSignal: stop.signal });
  }
  return { hub, url, folder, runDevice };
}

test("a released device connects to a hub on the released records, and serves its sessions and handles", async (context) => {
  const { hub, runDevice } = await startHub(context);
  expect(unwrap(await hub.listDevices())).toMatchObject({ devices, damaged: [] });
  await new Promise((info, reject) => void runDevice("laptop", { info }).then(({ error }) => reject(error)));
  const [laptop] = devices;
  const sessions = Object.keys(bindings).filter((session) => bindings[session] === laptop.id);
  const handle = fixtureJson("handles").device;
  for (const placement of [...sessions.map((sessionId) => ({ sessionId })), { resume: handle }]) {
    await using env = createDeviceEnv({ hub, owner: "team-a", ...placement });
    expect(unwrap(await env.connect())).toMatchObject(placement.resume ?? { deviceId: laptop.id });
    expect(await run(env, 'echo "$PWD $HOME"')).toBe("/tmp /var/tmp\n");
  }
});

test("a device that the release has revoked stays shut out", async (context) => {
  const { hub, runDevice } = await startHub(context);
  expect((await runDevice("revoked")).error).toMatchObject({ code: "device.revoked" });
  await using env = createDeviceEnv({ hub, sessionId: "on-revoked" });
  expect((await env.connect()).error).toMatchObject({ code: "device.revoked" });
});

test("a released invite enrols one device for its owner", async (context) => {
  vi.useFakeTimers({ toFake: ["Date"], now: Date.parse(invite.expiresAt) - 60_000 });
  context.onTestFinished(() => void vi.useRealTimers());
  const { url, folder } = await startHub(context);
  const enroll = (name) =>
    enrollDevice({ hub: url, code: invite.code, workspaceRoot: folder, stateDir: join(folder, name) });
  expect(unwrap(await enroll("first"))).toMatchObject({ owner: "team-c" });
  expect((await enroll("second")).error).toMatchObject({ code: "device.code_invalid" });
});
