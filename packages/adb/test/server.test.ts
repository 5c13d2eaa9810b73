import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { ConfigError } from "@execenv/core";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { createAdbEnv } from "../src/index.ts";
import { findServer } from "../src/server/address.ts";
import { parseListing } from "../src/server/listing.ts";
import { envFor, errorOf, mockServer, okay } from "./fixtures.ts";

beforeEach(() => void vi.stubEnv("ANDROID_SERIAL", ""));
afterEach(() => void vi.unstubAllEnvs());

test.for([
  [{ serial: "" }, /"serial" must not be empty/],
  [{ serial: 5554 }, /"serial" must be a string/],
  [{ device: "x" }, /Unknown option "device"/],
  [{ keepAliveMs: 0 }, /"keepAliveMs" must be a positive/],
  ...["box:5038", "tcp:box", "tcp:0", "tcp:65536", "tcp:a b:1", "vsock:1:2"].map((server) => [
    { server },
    /"server" must be "tcp:HOST:PORT"/,
  ]),
])("%j is refused before any I/O", ([options, message]) => {
  expect(() => createAdbEnv(options)).toThrow(ConfigError);
  expect(() => createAdbEnv(options)).toThrow(message);
});

const ALL = { ADB_SERVER_SOCKET: "tcp:a:1", ANDROID_ADB_SERVER_ADDRESS: "b", ANDROID_ADB_SERVER_PORT: "2" };

test.for([
  ["tcp:3", ALL, { host: "127.0.0.1", port: 3 }],
  ["tcp:[::1]:3", ALL, { host: "::1", port: 3 }],
  ["localabstract:adb", ALL, { path: "\0adb" }],
  ["localfilesystem:7", ALL, { path: "./7" }],
  [undefined, ALL, { host: "a", port: 1 }],
  [undefined, { ...ALL, ADB_SERVER_SOCKET: "" }, { host: "b", port: 2 }],
  [undefined, { ANDROID_ADB_SERVER_PORT: "2" }, { host: "127.0.0.1", port: 2 }],
  [undefined, { ANDROID_ADB_SERVER_ADDRESS: "b" }, { host: "b", port: 5037 }],
  [undefined, {}, { host: "127.0.0.1", port: 5037 }],
])("with the option %s and %j, the server is %j", ([option, variables, endpoint]) => {
  expect(findServer(option, variables).endpoint).toEqual(endpoint);
});

test("a variable that holds no address is named", () => {
  expect(() => findServer(undefined, { ANDROID_ADB_SERVER_PORT: "x" })).toThrow(/from ANDROID_ADB_SERVER_PORT, must/);
});

test("ADB_SERVER_SOCKET may name a Unix socket", async (context) => {
  const folder = mkdtempSync(join(tmpdir(), "execenv-adb-"));
  context.onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  await mockServer(context, () => okay(""), join(folder, "socket"));
  vi.stubEnv("ADB_SERVER_SOCKET", `localfilesystem:${folder}/socket`);
  expect(errorOf(await envFor(context).connect())).toMatchObject({ code: "connect_failed", reason: "no_device" });
});

test("if no server answers, the error says how to start one", async (context) => {
  const { server, listener } = await mockServer(context, () => "");
  await once(listener.close(), "close");
  const error = errorOf(await envFor(context, { server }).connect());
  expect(error).toMatchObject({ code: "connect_failed", reason: "no_server", retryable: true });
  expect(error.message).toContain(`${server} (the server option): connection refused. Run "adb start-server"`);
});

test.for(["", "HTTP/1.1 400 Bad Request\r\n\r\n", "OKAY00ffcut", "OKAYzzzz"])(
  "a server that answers %j is no adb server",
  async (reply, context) => {
    const { server } = await mockServer(context, () => reply);
    expect(errorOf(await envFor(context, { server }).connect())).toMatchObject({ reason: "no_server" });
  },
);

test("a server that never answers is given up, and its connection closed", async (context) => {
  const { server, listener } = await mockServer(context, () => undefined);
  const error = errorOf(await envFor(context, { server, connectTimeoutMs: 200 }).connect());
  expect(error).toMatchObject({ code: "connect_failed", reason: "timeout" });
  await once(listener.close(), "close");
});

const NO_PERMISSION =
  "0A1B2C                 no permissions (user in plugdev group; are your udev rules wrong?); see [http://example.test/device.html] usb:1-4 transport_id:7\n";

test.for([
  [NO_PERMISSION, "auth_failed", "usb_permission", /udev rule/],
  ["0A1B2C                 authorizing usb:1-4 transport_id:7\n", "connect_failed", "offline", /still authorizing/],
  ["0A1B2C                 device usb:1-4\n", "connect_failed", "old_server", /Update adb/],
])("a USB device listed as %j gives %s, %s", async ([listing, code, reason, message], context) => {
  const { server } = await mockServer(context, () => okay(listing));
  const error = errorOf(await envFor(context, { server }).connect());
  expect(error).toMatchObject({ code, reason, message: expect.stringMatching(message) });
});

test("two devices with one serial are never guessed between", async (context) => {
  const { server } = await mockServer(context, () => okay("0123 device transport_id:1\n0123 device transport_id:2\n"));
  expect(errorOf(await envFor(context, { server, serial: "0123" }).connect()).reason).toBe("several_devices");
});

test.for(["adb-0A1B (2)._adb-tls-connect._tcp", "(no serial number)", "my device 1", "a:kill"])(
  "the serial %j is read whole",
  (serial) => {
    const lines = ["device 1-4 product:p model:M device:d transport_id:9", "offline transport_id:10"];
    expect(parseListing(lines.map((line) => `${serial.padEnd(22)} ${line}\n`).join(""))).toEqual([
      { serial, state: "device", model: "M", transportId: 9n },
      { serial, state: "offline", transportId: 10n },
    ]);
  },
);

test("a hostile serial is never sent, and is escaped in messages", async (context) => {
  const serial = "x:kill\u001b[2J$(reboot)";
  const { server, requests } = await mockServer(context, (request) =>
    okay(request === "host:devices-l" ? `${serial} device transport_id:3\n` : "cmd"),
  );
  const error = errorOf(await envFor(context, { server, serial }).connect());
  expect(error.message).toContain(String.raw`"x:kill\u001b[2J$(reboot)" lacks shell v2`);
  expect(new Set(requests)).toEqual(new Set(["host:devices-l", "host-transport-id:3:features"]));
});
