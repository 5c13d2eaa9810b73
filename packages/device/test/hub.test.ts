import { once } from "node:events";
import { readdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { createServer, request } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { setImmediate } from "node:timers/promises";
import { unwrap } from "@execenv/core";
import { createHub, enrollDevice, remoteHub } from "@execenv/device";
import { expect, test, vi } from "vitest";
import { WebSocket, WebSocketServer } from "ws";
import { listen, SOON, scratch, startExecutor, startHub, TOKENS } from "./fixtures.ts";

const statusAt = async (url) => (await fetch(url)).status;

test("the server keeps its own requests and WebSockets, and gets all back when the hub closes", async () => {
  const { hub, server, port, url, online } = await startHub();
  new WebSocketServer({ server, path: "/chat" }).on("connection", (socket) => socket.close(4000));
  await online();
  const textAt = async (path) => (await fetch(`http://127.0.0.1:${port}${path}`)).text();
  expect([await textAt("/"), await textAt("/execenvy/healthz")]).toEqual(Array(2).fill("the server's own"));
  expect((await once(new WebSocket(`ws://127.0.0.1:${port}/chat`), "close"))[0]).toBe(4000);
  expect([await statusAt(`${url}/healthz`), await statusAt(`${url}/other`)]).toEqual([200, 404]);
  await Promise.all([hub.close(), hub.close()]);
  expect(await textAt("/execenv/healthz")).toBe("the server's own");
});

test("while the store cannot be read the hub is not ready, and takes no device for unknown", async () => {
  const site = await startHub();
  const device = await site.enroll();
  expect(await statusAt(`${site.url}/readyz`)).toBe(200);
  renameSync(site.store, `${site.store}-away`);
  expect([await statusAt(`${site.url}/readyz`), await statusAt(`${site.url}/healthz`)]).toEqual([503, 200]);
  const { error } = await site.env({ sessionId: "a" }).connect();
  expect(error).toMatchObject({ code: "device.store_failed", retryable: true });
  expect(error.message).not.toContain(site.store);
  const executor = startExecutor(device);
  await vi.waitUntil(() => executor.log.join().includes("store has failed"), SOON);
  renameSync(`${site.store}-away`, site.store);
  await executor.connected();
  expect(await statusAt(`${site.url}/readyz`)).toBe(200);
});

test.for([
  ["is cut short", (record) => record.slice(0, 40)],
  ["is empty", () => ""],
  ["is null", () => "null"],
  ["lacks its key", (record) => record.replace("publicKey", "other")],
  ["is of a later version", (record) => record.replace('"version":1', '"version":2')],
])("a record that %s is reported, takes no other down, and can be revoked", async ([, damage]) => {
  const site = await startHub();
  const [sound, { id }] = [await site.online(), await site.enroll()];
  const file = join(site.store, "devices", `${id}.json`);
  writeFileSync(file, damage(readFileSync(file, "utf8")));
  writeFileSync(`${file}.0a1b.tmp`, "what a crash has left");
  const admin = site.as(TOKENS.admin);
  expect(unwrap(await admin.listDevices())).toMatchObject({ devices: [{ id: sound.id }], damaged: [id] });
  expect(site.log.join()).toContain(`"devices/${id}"`);
  expect((await site.env({ deviceId: id }).connect()).error.code).toBe("device.record_damaged");
  unwrap(await site.env({ deviceId: sound.id }).connect());
  expect(await statusAt(`${site.url}/readyz`)).toBe(200);
  unwrap(await admin.revoke(id));
  expect(unwrap(await admin.listDevices()).damaged).toEqual([]);
});

test("a hub that stopped between any two steps of a write would leave the old record or the new", async () => {
  const site = await startHub();
  const [first, second] = [await site.enroll(), await site.enroll()];
  unwrap(await site.hub.bind("task", first.id));
  const [name] = readdirSync(join(site.store, "sessions"));
  const stored = () => readFileSync(join(site.store, "sessions", name), "utf8");
  const seen = new Set([stored()]);

  let bound;
  void site.hub.bind("task", second.id).then((result) => (bound = result));
  for (const deadline = Date.now() + SOON.timeout; !bound && Date.now() < deadline; seen.add(stored())) {
    await setImmediate();
  }
  unwrap(bound);
  expect([...seen].map((record) => JSON.parse(record).deviceId)).toEqual([first.id, second.id]);
});

test("records of version 1 are read as they were stored, from a store of one's own", async () => {
  const id = "dev-00000000000000aa";
  const device = { id, name: "box", owner: "team-a", workspaceRoot: "/work", enrolledAt: "2026-01-02T03:04:05.000Z" };
  const records = new Map([
    [`devices/${id}`, JSON.stringify({ version: 1, ...device, publicKey: "A".repeat(43) })],
    [
      "sessions/06a290c112374621e46966617e9d537e9d5c5efef268cf2a49fcfeaeb0b0df7a",
      JSON.stringify({ version: 1, rootSessionId: "task", deviceId: id }),
    ],
    [
      "invites/ed74f172d96d8589c00fbceb054c9b12625301066803006f6e6ec567112c416a",
      JSON.stringify({ version: 1, owner: "team-b", expiresAt: "2999-01-01T00:00:00.000Z" }),
    ],
  ]);
  const site = await startHub({
    store: {
      get: async (kind, key) => records.get(`${kind}/${key}`),
      put: async (kind, key, record) => void records.set(`${kind}/${key}`, record),
      remove: async (kind, key) => records.delete(`${kind}/${key}`),
      keys: async (kind) => [...records.keys()].filter((key) => key.startsWith(kind)).map((key) => key.split("/")[1]),
    },
  });
  expect(unwrap(await site.hub.listDevices()).devices).toEqual([{ ...device, status: "offline" }]);
  expect((await site.env({ sessionId: "task" }).connect()).error.message).toContain(id);
  const enrolment = { hub: site.url, code: "AAAAA-BBBBB-CCCCC-DDDDD", workspaceRoot: "/", stateDir: scratch() };
  expect(unwrap(await enrollDevice(enrolment)).owner).toBe("team-b");
});

test("a plain connection from another machine gets only the health routes, unless a proxy ends TLS", async () => {
  for (const [behindTlsProxy, code] of [
    [false, "device.tls_required"],
    [true, undefined],
  ]) {
    const site = await startHub({ behindTlsProxy });
    const { id: deviceId } = await site.online();
    // Tests send nothing beyond loopback, so the socket is only given another address.
    site.server.prependListener("connection", (socket) =>
      Object.defineProperty(socket, "remoteAddress", { value: "192.0.2.1" }),
    );
    expect((await site.env({ deviceId }).connect()).error?.code).toBe(code);
    expect((await site.as(TOKENS.admin).listDevices()).error?.code).toBe(code);
    expect(await statusAt(`${site.url}/readyz`)).toBe(200);
  }
});

test("no redirect is followed, and a server that is no hub is named as such", async () => {
  const site = await startHub();
  const reached = vi.fn();
  site.server.on("connection", reached);
  for (const [status, reason] of [
    [307, "redirect"],
    [404, "not_a_hub"],
  ]) {
    const other = createServer((asked, response) =>
      response.writeHead(status, { location: site.url + asked.url }).end(),
    );
    const hub = `http://127.0.0.1:${await listen(other)}`;
    const errors = [
      (await site.env({ hub, sessionId: "a" }).connect()).error,
      (await remoteHub({ hub, token: TOKENS.admin }).listDevices()).error,
      (await enrollDevice({ hub, code: "a", workspaceRoot: "/", stateDir: scratch() })).error,
    ];
    expect(errors).toMatchObject(Array(3).fill({ code: "connect_failed", reason, retryable: false }));
  }
  expect(reached).not.toHaveBeenCalled();
});

test("a connection beyond the limit is turned away until another ends", async () => {
  const site = await startHub({ maxConnections: 2 });
  const { id: deviceId } = await site.online();
  const [first, second] = [site.env({ deviceId }), site.env({ deviceId })];
  unwrap(await first.connect());
  expect((await second.connect()).error).toMatchObject({ code: "device.busy", retryable: true });
  await first.destroy();
  await vi.waitFor(async () => unwrap(await second.connect()), SOON);
});

test.for([
  [{ store: "/dev/null/hub" }, /Cannot keep the hub's records/],
  [{ store: { get() {} } }, /an object with get, put/],
  [{ clients: [{ name: "a", token: "hunter2" }] }, /^(?!.*hunter2).*16 to/],
  [{ clients: ["a", "b"].map((name) => ({ name, token: TOKENS.admin })) }, /one token twice/],
])("createHub throws for %j", ([options, message]) => {
  expect(() => createHub(Object.assign({ store: scratch() }, options))).toThrow(message);
});

test("an offer to upgrade that no one takes stays a plain request, also beside a second mount", async () => {
  const { hub, server, port } = await startHub();
  hub.attach(server, { path: "/second" });
  server.removeAllListeners("request").on("request", (asked, response) => asked.pipe(response));
  const ask = async (method, path, body) => {
    const headers = { connection: "upgrade", upgrade: "h2c" };
    const [response] = await once(
      request({ host: "127.0.0.1", port, method, path, headers, agent: false }).end(body),
      "response",
    );
    return [response.statusCode, await text(response)];
  };
  const long = "x".repeat(500_000);
  expect(await ask("POST", "/mine", long)).toEqual([200, long]);
  for (const path of ["/execenv", "/second"])
    expect(await ask("GET", `${path}/healthz`)).toEqual([200, '{"status":"ok"}\n']);
});
