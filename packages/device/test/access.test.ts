import { unwrap } from "@execenv/core";
import { expect, test } from "vitest";
import { startHub, TOKENS } from "./fixtures.ts";

const codeOf = async (result) => (await result).error?.code;

test("an unknown token gets nothing, and appears in no error or log", async () => {
  const site = await startHub();
  const { id: deviceId, executor } = await site.online();
  const token = "a-token-that-is-wrong";
  const errors = [
    (await site.env({ deviceId, token }).exec("true")).error,
    (await site.as(token).listDevices()).error,
    (await site.as(token).bind("task", deviceId)).error,
  ];
  expect(errors).toMatchObject(Array(3).fill({ code: "auth_failed", retryable: false }));
  expect(JSON.stringify([errors, site.log])).not.toContain(token);
  expect((await fetch(`${site.url}/v1/list`, { method: "POST", body: "{}" })).status).toBe(401);
  expect(executor.commands).toEqual([]);
});

test("only an admin invites and revokes", async () => {
  const site = await startHub();
  const { id } = await site.enroll();
  expect(await codeOf(site.as(TOKENS.service).invite({ owner: "team-a" }))).toBe("policy_denied");
  expect(await codeOf(site.as(TOKENS.service).revoke(id))).toBe("policy_denied");
  expect(await site.statusOf(id)).toBe("offline");
  expect(unwrap(await site.as(TOKENS.admin).invite({ owner: "team-a" })).code).toMatch(/^(\w{5}-){3}\w{5}$/);
});

test("another owner's device cannot be used, listed or bound, and its sessions cannot be taken", async () => {
  const site = await startHub();
  const [ours, theirs] = [await site.online({ owner: "team-a" }), await site.online({ owner: "team-b" })];
  unwrap(await site.hub.bind("their-task", theirs.id));
  for (const options of [
    { deviceId: theirs.id, token: TOKENS.ofTeamA },
    { deviceId: theirs.id, token: TOKENS.ofTeamA, owner: "team-b" },
    { sessionId: "their-task", token: TOKENS.ofTeamA },
    { deviceId: theirs.id, owner: "team-a" },
    { sessionId: "their-task", owner: "team-a", hub: site.hub },
  ]) {
    expect(await codeOf(site.env(options).exec("true"))).toBe("policy_denied");
  }
  const confined = site.as(TOKENS.ofTeamA);
  expect(unwrap(await confined.listDevices()).devices.map(({ id }) => id)).toEqual([ours.id]);
  expect(await codeOf(confined.bind("task", theirs.id))).toBe("policy_denied");
  expect(await codeOf(confined.bind("their-task", ours.id))).toBe("policy_denied");
  expect(await codeOf(confined.unbind("their-task"))).toBe("policy_denied");
  expect(theirs.executor.commands).toEqual([]);
  unwrap(await site.env({ deviceId: ours.id, token: TOKENS.ofTeamA }).exec("true"));
});

test("the hook is told who asks for what, and anything but true refuses", async () => {
  const asked = [];
  let verdict = () => true;
  const site = await startHub({ authorize: (request) => (asked.push(request), verdict()) });
  const { id } = await site.online();
  unwrap(await site.hub.bind("root", id));
  const options = { sessionId: "child", rootSessionId: "root", owner: "team-a" };
  unwrap(await site.env(options).connect());
  expect(asked).toMatchObject([
    { action: "bind", client: undefined, rootSessionId: "root" },
    { action: "connect", client: "service", device: { id, status: "online" }, ...options },
  ]);
  for (verdict of [() => false, () => "yes", () => Promise.reject(new Error("the directory is down"))]) {
    expect(await codeOf(site.env(options).connect())).toBe("policy_denied");
    expect(await codeOf(site.env({ ...options, hub: site.hub }).connect())).toBe("policy_denied");
  }
  expect(site.log.join()).toContain("the directory is down");
});
