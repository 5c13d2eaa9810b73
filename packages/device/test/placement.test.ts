import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { unwrap } from "@execenv/core";
import { createDeviceEnv } from "@execenv/device";
import { describe, expect, test } from "vitest";
import { scratch, startExecutor, startHub, TOKENS } from "./fixtures.ts";

const pwd = async (env) => unwrap(await env.exec("pwd")).stdout.trim();

describe.each(["a URL", "the hub object"])("through %s", (way) => {
  async function twoDevices() {
    const site = await startHub();
    const [first, second] = [await site.online(), await site.online()];
    const isRemote = way === "a URL";
    const env = (options) => site.env(isRemote ? options : { hub: site.hub, ...options });
    return { site, first, second, env, api: isRemote ? site.as(TOKENS.service) : site.hub };
  }

  test("a child session goes where its root went, and an unbound one nowhere", async () => {
    const { first, second, env, api } = await twoDevices();
    unwrap(await api.bind("root", second.id));
    unwrap(await api.bind("child", first.id));
    expect(await pwd(env({ sessionId: "root" }))).toBe(second.workspaceRoot);
    expect(await pwd(env({ sessionId: "child", rootSessionId: "root" }))).toBe(second.workspaceRoot);
    unwrap(await api.unbind("root"));
    expect((await env({ sessionId: "root" }).connect()).error.code).toBe("device.unbound");
    expect((await api.bind("", first.id)).error.code).toBe("config.placement_root_invalid");
    expect((await api.bind("root", "dev-0000000000000000")).error.code).toBe("device.unknown");
    expect((await api.bind("root", "../invites/x")).error.code).toBe("config.invalid");
  });

  test("an offline device gives an env that says so, tries no other, and works once it is back", async () => {
    const { site, first, second, env, api } = await twoDevices();
    unwrap(await api.bind("root", first.id));
    await first.executor.stop();
    await site.awaitStatus(first.id, "offline");
    const waiting = env({ sessionId: "root" });
    expect((await waiting.connect()).error).toMatchObject({ code: "device.offline", retryable: true });
    expect((await waiting.exists("/")).error).toMatchObject({ code: "device.offline", mayHaveRun: false });
    await startExecutor(first).connected();
    expect([await pwd(waiting), second.executor.commands]).toEqual([first.workspaceRoot, []]);
  });

  test("a handle resumes on its device, and names both once the session is bound elsewhere", async () => {
    const { first, second, env, api } = await twoDevices();
    unwrap(await api.bind("root", first.id));
    const resume = JSON.parse(JSON.stringify(unwrap(await env({ sessionId: "root" }).connect())));
    expect(resume).toEqual({ version: 1, kind: "device", deviceId: first.id, rootSessionId: "root" });
    expect(await pwd(env({ resume }))).toBe(first.workspaceRoot);
    unwrap(await api.bind("root", second.id));
    for (const options of [{ resume }, { resume, sessionId: "root" }]) {
      const { code, message } = (await env(options).connect()).error;
      expect([code, message.includes(first.id), message.includes(second.id)]).toEqual([
        "device.identity_mismatch",
        true,
        true,
      ]);
    }
  });

  test("an env never follows its session to another device when it reconnects", async () => {
    const { first, second, env, api } = await twoDevices();
    unwrap(await api.bind("root", first.id));
    const connected = env({ sessionId: "root" });
    unwrap(await connected.connect());
    unwrap(await api.bind("root", second.id));
    const command = connected.execStream("echo; sleep 60");
    await command[Symbol.asyncIterator]().next();
    await first.executor.stop();
    expect((await command.wait()).error.code).toBe("transport_lost");
    expect((await connected.exec("true")).error.code).toBe("device.identity_mismatch");
    expect(second.executor.commands).toEqual([]);
  });
});

test("the working folder is the session's, else the parent's, else the device's root", async () => {
  const site = await startHub();
  const { id: deviceId, workspaceRoot } = await site.online();
  const [sessionCwd, parentCwd] = [scratch(), scratch()];
  expect(await pwd(site.env({ deviceId, sessionCwd, parentCwd }))).toBe(sessionCwd);
  expect(await pwd(site.env({ deviceId, parentCwd }))).toBe(parentCwd);
  expect(await pwd(site.env({ deviceId }))).toBe(workspaceRoot);

  const record = join(site.store, "devices", `${deviceId}.json`);
  writeFileSync(record, readFileSync(record, "utf8").replace(workspaceRoot, "work"));
  expect((await site.env({ deviceId }).connect()).error.code).toBe("config.device_cwd_invalid");
  expect(await pwd(site.env({ deviceId, parentCwd }))).toBe(parentCwd);
});

test("a device has a home only if one is declared, and ~ is resolved before a command is sent", async () => {
  const site = await startHub();
  const homeDir = scratch();
  const [plain, declaring] = [await site.online(), await site.online({ homeDir })];
  const homeless = site.env({ deviceId: plain.id });
  expect([(await homeless.exists("~/f")).error.code, homeless.homeDir]).toEqual(["invalid", undefined]);
  expect((await site.env({ deviceId: plain.id, homeDir }).connect()).error.code).toBe("home_mismatch");
  const own = site.env({ deviceId: plain.id, homeDir: process.env.HOME });
  expect(unwrap(await own.absolutePath("~"))).toBe(process.env.HOME);

  const env = site.env({ deviceId: declaring.id });
  expect(unwrap(await env.exec("echo $HOME", { cwd: "~" })).stdout).toBe(`${homeDir}\n`);
  expect([env.homeDir, declaring.executor.commands[0].cwd]).toEqual([homeDir, homeDir]);
});

const HANDLE = { version: 1, kind: "device", deviceId: "dev-0000000000000000" };

test.for([
  [{ sessionId: "" }, "config.placement_root_invalid", "sessionId"],
  [{ rootSessionId: "" }, "config.placement_root_invalid", "rootSessionId"],
  [{ rootSessionId: " " }, "config.placement_root_invalid", "rootSessionId"],
  [{ sessionCwd: "work", parentCwd: "/work" }, "config.device_cwd_invalid", "sessionCwd"],
  [{ sessionCwd: "" }, "config.device_cwd_invalid", "sessionCwd"],
  [{ parentCwd: "~/work" }, "config.device_cwd_invalid", "parentCwd"],
  [{ sessionId: undefined }, "config.invalid", "sessionId"],
  [{ token: undefined }, "config.invalid", "token"],
  [{ token: "hunter2" }, "config.invalid", "token"],
  [{ hub: {} }, "config.invalid", "hub"],
  [{ hub: "http://hub.invalid" }, "config.invalid", "hub"],
  [{ hub: "ws://127.0.0.1.invalid" }, "config.invalid", "hub"],
  [{ hub: "wss://me:hunter2@hub.invalid" }, "config.invalid", "hub"],
  [{ hub: "https://hub.invalid/?token=hunter2" }, "config.invalid", "hub"],
  [{ resume: { ...HANDLE, version: 2 } }, "config.invalid", "resume"],
  [{ resume: { ...HANDLE, kind: "docker" } }, "config.invalid", "resume"],
  [{ resume: { ...HANDLE, deviceId: 1 } }, "config.invalid", "resume"],
])("%j is thrown as %s, with no secret", ([options, code, key]) => {
  const create = () =>
    createDeviceEnv({ hub: "http://127.0.0.1:9", token: TOKENS.service, sessionId: "a", ...options });
  expect(create).toThrow(
    expect.objectContaining({ code, key: [key], message: expect.not.stringContaining("hunter2") }),
  );
});
