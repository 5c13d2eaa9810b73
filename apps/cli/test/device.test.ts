import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { unwrap } from "@execenv/core";
import { createDeviceEnv, enrollDevice, remoteHub } from "@execenv/device";
import { makeCertificate } from "@execenv/lab";
import { expect, onTestFinished, test, vi } from "vitest";
import { BIN, configOf, execenv, folderWith, start } from "./fixtures.ts";

const TOKEN = "the-token-of-the-admin";
const SOON = { timeout: 30_000 };

/** A program that keeps running. `said` is what it has printed so far. */
function serve(args, env) {
  const { child, exited } = start(BIN, args, { env });
  const said = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"]) child[name].on("data", (chunk) => (said[name] += chunk));
  return { child, exited, said };
}

async function startHub(state, flags = ["--listen", "127.0.0.1:0"], variables = {}) {
  const hub = serve(["hub", "--state", state, ...flags], { EXECENV_HUB_TOKEN: TOKEN, ...variables });
  const [, url] = await vi.waitUntil(() => /listens at (.*)\n/.exec(hub.said.stdout), SOON);
  return { ...hub, url };
}

/** Enrols a device and runs its executor. `run` is the command, as that hub's admin. */
async function startDevice(url, variables = {}) {
  const [home, root] = [folderWith(), folderWith()];
  const env = { EXECENV_HUB_URL: url, EXECENV_HUB_TOKEN: TOKEN, HOME: home, XDG_STATE_HOME: "relative", ...variables };
  const run = (args, files) => execenv(args, { env, files });
  const code = (await run(["device", "invite", "--owner", "team-a", "--expires", "5m"])).stdout.trim();
  const enrolled = await run(["device", "enroll", url, "--code", code, "--root", root, "--name", "box", "--json"]);
  expect(existsSync(join(home, ".local/state/execenv/device/device.json")), enrolled.stderr).toBe(true);
  const executor = serve(["device", "run"], env);
  await vi.waitUntil(() => executor.said.stderr.includes("Connected"), SOON);
  return { id: JSON.parse(enrolled.stdout).id, root, run, executor };
}

test("over TLS, a device is enrolled, bound, used, listed and revoked, and its owner sees each command", async () => {
  const folder = folderWith();
  const { certFile: cert, keyFile: key } = await makeCertificate(folder, "hub");
  const hub = await startHub(folder, ["--listen", "127.0.0.1:0", "--tls-cert", cert, "--tls-key", key]);
  const { id, root, run, executor } = await startDevice(hub.url, { NODE_EXTRA_CA_CERTS: cert });

  expect((await run(["device", "bind", "", id])).stderr).toMatch(/^execenv: The id of the root session must /);
  expect((await run(["device", "unbind", ""])).stderr).toMatch(/^execenv: The id of the root session must /);
  expect((await run(["device", "revoke", "not an id"])).stderr).toMatch(/^execenv: The device must /);
  expect((await run(["device", "bind", "task", id])).code).toBe(0);
  const lane = {
    type: "device",
    options: { hub: "${EXECENV_HUB_URL}", token: "${EXECENV_HUB_TOKEN}", sessionId: "task" },
  };
  const { stdout } = await run(["exec", "-c", 'pwd\necho "[$EXECENV_HUB_TOKEN]" #\x1b[2J\u2028'], configOf(lane));
  expect(stdout).toBe(`${root}\n[]\n`);
  expect(executor.said.stdout.replace(/^\S+ /, "")).toBe(
    `foreground client="admin" session="task" cwd="${root}" command="pwd\\necho \\"[$EXECENV_HUB_TOKEN]\\" #\\u001b[2J\\u2028"\n`,
  );
  expect((await run(["device", "list"])).stdout.split("\n")[1].split(/ +/)).toEqual([
    id,
    "online",
    "team-a",
    "box",
    root,
  ]);

  await using distrustful = createDeviceEnv({ hub: hub.url, token: TOKEN, deviceId: id });
  expect((await distrustful.connect()).error).toMatchObject({ code: "connect_failed", reason: "tls" });

  expect((await run(["device", "revoke", id])).code).toBe(0);
  expect(await executor.exited).toBe(125);
  await vi.waitUntil(() => executor.said.stderr.includes("has been revoked"), SOON);
  hub.child.kill("SIGTERM");
  expect(await hub.exited).toBe(0);
});

test("a hub that is killed and restarted during a command runs it once, and loses no background command", async () => {
  const state = folderWith();
  const hub = await startHub(state);
  const { id, root, executor } = await startDevice(hub.url);
  const env = createDeviceEnv({ hub: hub.url, token: TOKEN, deviceId: id });
  onTestFinished(() => env.destroy());
  const job = unwrap(await env.startBackground("echo up; sleep 60"));

  const { error } = await env.exec("echo ran >>runs; echo started; sleep 60", {
    onStdout: () => hub.child.kill("SIGKILL"),
  });
  expect(error).toMatchObject({ code: "transport_lost", mayHaveRun: true, partial: { stdout: "started\n" } });
  await hub.exited;
  expect((await env.exists("runs")).error).toMatchObject({
    code: "connect_failed",
    retryable: true,
    mayHaveRun: false,
  });
  await startHub(state, ["--listen", new URL(hub.url).host]);
  await vi.waitUntil(() => executor.said.stderr.split("Connected").length === 3, SOON);

  expect(unwrap(await env.pollBackground(job))).toMatchObject({ running: true, stdout: "up\n" });
  expect(readFileSync(join(root, "runs"), "utf8")).toBe("ran\n");
  await env.destroy();
  executor.child.kill("SIGINT");
  expect(await executor.exited).toBe(0);
});

test("a client reaches its own owner's devices, and a bare token reaches any only while they have one owner", async () => {
  const tokens = { bare: "a:bare:token-of-a-client", ofB: "the-token-of-team-b", all: "the-token-of-the-scheduler" };
  const hub = await startHub(folderWith(), undefined, {
    EXECENV_HUB_CLIENT_TOKENS: tokens.bare,
    EXECENV_HUB_CLIENTS: `ci:org:team b:${tokens.ofB},\n scheduler:*:${tokens.all}`,
  });
  const as = (token) => remoteHub({ hub: hub.url, token });
  const seenBy = async (token) => unwrap(await as(token).listDevices()).devices.map(({ owner }) => owner);
  const { id: deviceId, executor } = await startDevice(hub.url);
  const run = async (token) => {
    await using env = createDeviceEnv({ hub: hub.url, token, deviceId });
    return (await env.exec("true")).error?.code ?? "ran";
  };
  expect([await seenBy(tokens.bare), await run(tokens.bare)]).toEqual([["team-a"], "ran"]);

  const { code } = unwrap(await as(TOKEN).invite({ owner: "org:team b" }));
  const other = unwrap(await enrollDevice({ hub: hub.url, code, workspaceRoot: folderWith(), stateDir: folderWith() }));
  expect((await as(tokens.bare).bind("task", other.id)).error?.code).toBe("policy_denied");
  const all = Object.values(tokens);
  expect(await Promise.all(all.map(seenBy))).toEqual([[], ["org:team b"], ["team-a", "org:team b"]]);
  expect(await Promise.all(all.map(run))).toEqual(["policy_denied", "policy_denied", "ran"]);
  expect((await as(tokens.all).invite({ owner: "team-a" })).error.code).toBe("policy_denied");

  await expect
    .poll(() => executor.said.stdout.match(/client="\w+"/g))
    .toEqual(['client="client"', 'client="scheduler"']);
  await expect.poll(() => hub.said.stderr).toContain("Move it to EXECENV_HUB_CLIENTS");
  for (const token of all) expect(JSON.stringify([hub.said, executor.said])).not.toContain(token);
});

test("the owner is shown each file that a cp puts on the device, and none of its content", async () => {
  const hub = await startHub(folderWith());
  const { id, root, run, executor } = await startDevice(hub.url);
  const files = configOf({ type: "device", options: { hub: hub.url, token: "${EXECENV_HUB_TOKEN}", deviceId: id } });
  const names = Array.from({ length: 40 }, (_, index) => `file-${index}.txt`);
  const source = folderWith(Object.fromEntries(names.map((name) => [name, "hunter2"])));
  expect((await run(["cp", join(source, names[0]), "a:single"], files)).code).toBe(0);
  expect((await run(["cp", source, "a:folder"], files)).code).toBe(0);

  await expect.poll(() => names.filter((name) => !executor.said.stdout.includes(`/${name}"`))).toEqual([]);
  expect(executor.said.stdout).toMatch(new RegExp(`(write|rename) client="admin" .*"${root}/single"`));
  expect(executor.said.stdout).toContain(`tar-entry client="admin" path="./${names[1]}" cwd="${root}/folder"`);
  expect(executor.said.stdout).not.toContain("hunter2");
});

test("a second hub on one state folder refuses to start", async () => {
  const state = folderWith();
  await startHub(state);
  const second = serve(["hub", "--state", state, "--listen", "127.0.0.1:0"], { EXECENV_HUB_TOKEN: TOKEN });
  await expect.poll(() => second.said.stdout + second.said.stderr).toContain(`Another hub is using "${state}"`);
  expect(await second.exited).toBe(125);
});

const HUB = ["hub", "--listen", "127.0.0.1:0"];

test.for([
  [
    HUB,
    { EXECENV_HUB_CLIENTS: "ci:hunter2-hunter2-hunter2" },
    "Write entry 1 of EXECENV_HUB_CLIENTS as NAME:OWNER:TOKEN",
  ],
  [HUB, { EXECENV_HUB_CLIENTS: "hunter2-hunter2-hunter2:team-a:ci" }, "entry 1 of EXECENV_HUB_CLIENTS needs 16"],
  [HUB, { EXECENV_HUB_CLIENTS: `ci:team-a:${TOKEN}` }, "is also in EXECENV_HUB_TOKEN"],
  [HUB, { EXECENV_HUB_TOKEN: "" }, "Set EXECENV_HUB_TOKEN"],
  [["hub", "--listen", "192.0.2.1:443"], {}, "needs TLS"],
  [["device", "enroll", "http://127.0.0.1:9", "--code", "a", "--root", "work"], {}, "--root must be an absolute path"],
  [["device", "list", "--hub", "https://me:hunter2@hub.invalid"], {}, "URL must carry no user name or password"],
  [["device", "run", "--inherit", "KEY=hunter2"], {}, "--inherit has an entry"],
  [["device", "run", "--state", "missing"], {}, 'Run "execenv device enroll" first'],
])("%j fails with its cause", async ([args, env, cause]) => {
  const { code, stderr } = await execenv(args, {
    env: Object.assign({ EXECENV_HUB_TOKEN: TOKEN, HOME: folderWith() }, env),
  });
  expect([code, stderr]).toEqual([125, expect.stringContaining(cause)]);
  expect(stderr).not.toContain("hunter2");
});
