import { chmodSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { unwrap } from "@execenv/core";
import { enrollDevice } from "@execenv/device";
import { expect, onTestFinished, test, vi } from "vitest";
import { isAlive, linger, scratch, startExecutor, startHub, TOKENS } from "./fixtures.ts";

const tryCode = ({ url }, code, more = {}) =>
  enrollDevice({ hub: url, code, workspaceRoot: "/", stateDir: scratch(), ...more });
const newCode = async ({ hub }, more = {}) => unwrap(await hub.invite({ owner: "team-a", ...more })).code;

test("a code enrols one device for its owner, however it is typed, and however many try at once", async () => {
  const site = await startHub();
  const code = ` ${(await newCode(site)).toLowerCase().replaceAll("-", " ")}\n`;
  const attempts = await Promise.all([1, 2, 3, 4].map(() => tryCode(site, code, { name: "laptop" })));
  expect(attempts.flatMap(({ error }) => error?.code ?? [])).toEqual(Array(3).fill("device.code_invalid"));
  expect((await tryCode(site, code)).error.code).toBe("device.code_invalid");
  expect(unwrap(await site.hub.listDevices()).devices).toMatchObject([
    { name: "laptop", owner: "team-a", workspaceRoot: "/", status: "offline" },
  ]);
});

test("a wrong and an expired code enrol nothing, and leave no key", async () => {
  const site = await startHub();
  const code = await newCode(site, { expiresInMs: 60_000 });
  const stateDir = scratch();
  expect((await tryCode(site, "00000-00000-00000-00000", { stateDir })).error.code).toBe("device.code_invalid");
  vi.setSystemTime(Date.now() + 60_001);
  onTestFinished(() => vi.useRealTimers());
  expect((await tryCode(site, code, { stateDir })).error.code).toBe("device.code_expired");
  expect([readdirSync(stateDir), unwrap(await site.hub.listDevices()).devices]).toEqual([[], []]);

  vi.setSystemTime(Date.now() + 25 * 3_600_000);
  await newCode(site);
  expect(readdirSync(join(site.store, "invites"))).toHaveLength(1);
});

test("after ten failures an address must wait, even with a good code, and successes do not count", async () => {
  const site = await startHub();
  for (let count = 0; count < 11; count++) unwrap(await tryCode(site, await newCode(site)));
  const guesses = await Promise.all(Array.from({ length: 15 }, (_, index) => tryCode(site, `guess-${index}`)));
  expect(guesses.filter(({ error }) => error.code === "device.code_invalid")).toHaveLength(10);
  expect((await tryCode(site, await newCode(site))).error).toMatchObject({
    code: "device.rate_limited",
    retryable: true,
  });
});

test("what is wrong on the device is found before the code is spent", async () => {
  const site = await startHub();
  const code = await newCode(site);
  const { stateDir } = await site.enroll();
  for (const [more, expected] of [
    [{ workspaceRoot: "work" }, { code: "config.invalid", key: ["workspaceRoot"] }],
    [{ workspaceRoot: "/execenv/missing" }, { code: "config.invalid", key: ["workspaceRoot"] }],
    [{ homeDir: "~" }, { code: "config.invalid", key: ["homeDir"] }],
    [{ stateDir: "/dev/null/state" }, { code: "config.invalid", key: ["stateDir"] }],
    [{ name: "a\nb" }, { code: "config.invalid", key: ["name"] }],
    [{ stateDir }, { code: "device.already_enrolled" }],
  ]) {
    expect((await tryCode(site, code, more)).error).toMatchObject(expected);
  }
  unwrap(await tryCode(site, code));
});

test("the hub itself refuses a relative root, and a name that could forge a line", async () => {
  const site = await startHub();
  const good = { code: await newCode(site), name: "a", workspaceRoot: "/", publicKey: "A".repeat(43) };
  for (const change of [
    { workspaceRoot: "work" },
    ...["a\nb", "a\u2028b", "\x1b[2J", "\u202e"].map((name) => ({ name })),
  ]) {
    const response = await fetch(`${site.url}/v1/enroll`, {
      method: "POST",
      body: JSON.stringify({ ...good, ...change }),
    });
    expect(response.status).toBe(400);
  }
  expect(unwrap(await site.hub.listDevices()).devices).toEqual([]);
});

test("the hub keeps no key, code or token, and a thief of its records cannot pose as a device", async () => {
  const site = await startHub();
  const { id, stateDir } = await site.enroll();
  const code = await newCode(site);
  const identity = JSON.parse(readFileSync(join(stateDir, "device.json"), "utf8"));
  const paths = readdirSync(site.store, { recursive: true }).filter((path) => path.endsWith(".json"));
  const stored = [...site.log, ...paths, ...paths.map((path) => readFileSync(join(site.store, path), "utf8"))].join();
  expect(stored).toContain(id);
  for (const secret of [code, code.replaceAll("-", ""), TOKENS.admin, identity.privateKey.split("\n")[1]]) {
    expect(stored).not.toContain(secret);
  }
  expect(statSync(join(stateDir, "device.json")).mode & 0o777).toBe(0o600);

  const thief = await site.enroll();
  const file = join(thief.stateDir, "device.json");
  writeFileSync(file, JSON.stringify({ ...JSON.parse(readFileSync(file, "utf8")), deviceId: id }));
  expect((await startExecutor(thief).stopped).error.code).toBe("auth_failed");
  expect(await site.statusOf(id)).toBe("offline");
});

test("an identity that is missing, damaged, newer or open to others stops the executor, and shows no key", async () => {
  const site = await startHub();
  const device = await site.enroll();
  const file = join(device.stateDir, "device.json");
  const text = readFileSync(file, "utf8");
  const failure = async () => (await startExecutor(device).stopped).error;
  expect((await startExecutor({ stateDir: scratch() }).stopped).error.code).toBe("device.not_enrolled");
  for (const [content, message] of [
    [text.slice(0, -20), /is not JSON/],
    [text.replace('"version": 1', '"version": 2'), /later release/],
    [text.replace("BEGIN", "START"), /no Ed25519 key/],
    [text.replace("127.0.0.1", "hub.invalid"), /must use HTTPS/],
  ]) {
    writeFileSync(file, content);
    const error = await failure();
    expect(error).toMatchObject({ code: "device.identity_unusable", message: expect.stringMatching(message) });
    expect(JSON.stringify(error)).not.toContain("PRIVATE");
  }
  writeFileSync(file, text);
  chmodSync(file, 0o644);
  expect((await failure()).message).toContain("chmod 600");
});

test("a revoked device loses its connection and its commands at once, and stays out", async () => {
  const site = await startHub();
  const device = await site.online();
  const env = site.env({ deviceId: device.id });
  const { pid, running } = await linger(env);
  const job = unwrap(await env.startBackground("echo $$; exec sleep 60"));
  const jobPid = Number(unwrap(await env.pollBackground(job, { waitMs: 20_000 })).stdout);

  unwrap(await site.as(TOKENS.admin).revoke(device.id));
  expect((await running).error).toMatchObject({ code: "transport_lost", mayHaveRun: true });
  expect((await device.executor.stopped).error.code).toBe("device.revoked");
  expect([isAlive(pid), isAlive(jobPid)]).toEqual([false, false]);
  expect((await env.exec("true")).error).toMatchObject({ code: "device.revoked", retryable: false });
  expect((await startExecutor(device).stopped).error.code).toBe("device.revoked");
  expect((await site.hub.bind("task", device.id)).error.code).toBe("device.revoked");
  expect(await site.statusOf(device.id)).toBe("revoked");
});

test("of two executors with one identity the later serves, and the earlier ends its commands and stops", async () => {
  const site = await startHub();
  const device = await site.online();
  const env = site.env({ deviceId: device.id });
  const { pid, running } = await linger(env);
  const second = startExecutor(device);
  expect((await device.executor.stopped).error.code).toBe("device.replaced");
  expect([(await running).error.code, isAlive(pid)]).toEqual(["transport_lost", false]);
  unwrap(await env.exec("echo later"));
  expect([device.executor, second].map(({ commands }) => commands.length)).toEqual([1, 1]);
});
