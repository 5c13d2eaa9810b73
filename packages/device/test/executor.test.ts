import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { unwrap } from "@execenv/core";
import { expect, onTestFinished, test, vi } from "vitest";
import { isAlive, listen, SOON, startExecutor, startHub, TOKENS } from "./fixtures.ts";

test("commands inherit only the short list of variables, and those that the owner adds", async () => {
  vi.stubEnv("CLOUD_SECRET", "hunter2").stubEnv("JAVA_HOME", "/java").stubEnv("TZ", "UTC");
  onTestFinished(() => vi.unstubAllEnvs());
  const site = await startHub();
  const { id: deviceId } = await site.online({ executor: { inheritEnv: ["JAVA_HOME"] } });
  const { stdout } = unwrap(await site.env({ deviceId }).exec('echo "$CLOUD_SECRET,$JAVA_HOME,$TZ,$PATH"'));
  expect(stdout).toBe(`,/java,UTC,${process.env.PATH}\n`);
});

test("the owner is shown every kind of command, with who sent it and without the values of its variables", async () => {
  const site = await startHub();
  const { id, executor, workspaceRoot: cwd } = await site.online();
  unwrap(await site.hub.bind("root", id));
  const env = site.env({ sessionId: "child", rootSessionId: "root", shell: "sh", env: { KEY: "hunter2" } });
  unwrap(await env.exec(["echo", "a"]));
  unwrap(await env.execStream("echo b", { pty: { cols: 80, rows: 24 } }).wait());
  unwrap(await env.startBackground("echo c"));
  const from = { cwd, shell: "sh", sessionId: "child", client: "service", variables: ["KEY"], hasInput: false };
  expect(executor.commands).toEqual([
    { kind: "foreground", command: ["echo", "a"], ...from },
    { kind: "terminal", command: "echo b", ...from, variables: expect.arrayContaining(["KEY"]), hasInput: true },
    { kind: "background", command: "echo c", ...from },
  ]);
});

test("a command that cannot be shown does not run", async () => {
  const site = await startHub();
  const onCommand = () => Promise.reject(new Error("the screen is gone"));
  const env = site.env({ deviceId: (await site.online({ executor: { onCommand } })).id });
  for (const result of [await env.exec(": >ran"), await env.startBackground(": >ran")]) {
    expect(result.error).toMatchObject({ code: "policy_denied", mayHaveRun: false });
  }
  expect(unwrap(await env.exists("ran"))).toBe(false);
});

test("a command that waits to be shown can time out, and then never runs", async () => {
  const site = await startHub();
  const shows = [];
  const onCommand = () => new Promise((resolve) => shows.push(resolve));
  const env = site.env({ deviceId: (await site.online({ executor: { onCommand } })).id });
  const { error } = await env.exec(": >ran", { timeoutMs: 100 });
  expect(error).toMatchObject({ code: "timeout", message: expect.not.stringContaining("may still run") });
  for (const show of shows.splice(0)) show();
  const next = env.exec("sleep 0.2; ls");
  (await vi.waitUntil(() => shows[0], SOON))();
  expect(unwrap(await next).stdout).toBe("");
});

test("an executor that cannot reach its hub waits longer and longer, and says so once", async () => {
  const site = await startHub();
  const times = [];
  const refusing = createServer((socket) => {
    times.push(performance.now());
    socket.on("error", () => {}).once("data", () => socket.end("HTTP/1.1 503 Busy\r\nconnection: close\r\n\r\n"));
  });
  const device = await site.enroll();
  const file = `${device.stateDir}/device.json`;
  writeFileSync(file, readFileSync(file, "utf8").replace(site.url, site.urlVia(await listen(refusing))));
  const executor = startExecutor(device);
  await vi.waitUntil(() => times.length >= 5, SOON);
  expect(times[4] - times[3]).toBeGreaterThan(790);
  expect(executor.log).toEqual([expect.stringContaining("status 503")]);
  unwrap(await executor.stop());
});

test("killBackgroundNow reaches the device from a client's exit handler", async () => {
  const site = await startHub();
  const options = { hub: site.url, token: TOKENS.service, deviceId: (await site.online()).id };
  const program = `
    import { createDeviceEnv } from "@execenv/device";
    const env = createDeviceEnv(${JSON.stringify(options)});
    const { value: id } = await env.startBackground("echo $$; exec sleep 60");
    console.log((await env.pollBackground(id, { waitMs: 20000 })).value.stdout);
    process.on("exit", () => env.killBackgroundNow(id));
    process.exit();`;
  const client = spawn(process.execPath, ["--input-type=module", "-e", program], {
    stdio: ["ignore", "pipe", "inherit"],
  });
  const pid = Number(String(await once(client.stdout, "data")));
  expect(pid).toBeGreaterThan(1);
  await vi.waitUntil(() => !isAlive(pid), SOON);
});
