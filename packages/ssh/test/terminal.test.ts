import { setTimeout as sleep } from "node:timers/promises";
import { unwrap } from "@execenv/core";
import { expect, onTestFinished, test } from "vitest";
import { createSshEnv } from "../src/index.ts";
import { direct, isolateEachTest, serverForTest, sharedServer } from "./fixtures.ts";

const pty = { cols: 80, rows: 24 };

isolateEachTest();
const lab = sharedServer();

function open(server, options = {}) {
  const env = createSshEnv(direct(server, { cwd: server.cwd, ...options }));
  onTestFinished(() => env.destroy());
  return env;
}

async function screenOf(command) {
  let text = "";
  for await (const event of command)
    text += event.data ? Buffer.from(event.data) : `[${event.exitCode ?? event.error}]`;
  return text;
}

test("a terminal shows no banner and nothing that an rc file prints", async () => {
  const server = await serverForTest({
    rc: "echo from rc; echo and its stderr >&2; printf 'no newline'",
    config: ["Banner /etc/banner", "PrintMotd yes"],
    files: { "/etc/banner": "a banner\n", "/etc/motd": "a motd\n" },
  });
  expect(await screenOf(open(server).execStream("echo only", { pty }))).toBe("only\r\n[0]");
});

test("a server that refuses terminals gives not_supported, and the env carries on with no litter", async () => {
  const env = open(await serverForTest({ config: ["PermitTTY no"] }));
  const { error } = await env.execStream(": >ran", { pty }).wait();
  expect(error).toMatchObject({ code: "not_supported", message: expect.stringContaining("PermitTTY") });
  const left = async () => unwrap(await env.exec("ls -A; find /tmp -name 'terminal-*'")).stdout;
  await expect.poll(left, { timeout: 20_000 }).toBe("");
});

test("a terminal that closes before its command has started is spawn_error, with its last words", async () => {
  const env = open(await serverForTest({ rc: "if [ -t 0 ]; then echo no interactive use; exit 0; fi" }));
  const { error } = await env.execStream("true", { pty }).wait();
  expect(error).toMatchObject({ code: "spawn_error", message: expect.stringContaining("no interactive use") });
});

test("an rc file that waits for input in a terminal fails the call at the connect timeout", async () => {
  const env = open(await serverForTest({ rc: "if [ -t 0 ]; then read -r answer; fi" }), { connectTimeoutMs: 5000 });
  unwrap(await env.connect());
  const { error } = await env.execStream("true", { pty }).wait();
  expect(error).toMatchObject({
    code: "connect_failed",
    reason: "timeout",
    message: expect.stringContaining("rc file"),
  });
});

test("more terminals than one connection has channels run at once", async () => {
  const env = open(await serverForTest({ config: ["MaxSessions 3"] }));
  const names = ["a", "b", "c", "d"];
  const all = "until [ -e a -a -e b -a -e c -a -e d ]; do sleep 0.05; done";
  const screens = names.map((name) => screenOf(env.execStream(`: >${name}; ${all}; echo ${name}`, { pty })));
  expect(await Promise.all(screens)).toEqual(names.map((name) => `${name}\r\n[0]`));
});

test("a reader that has stopped holds the command up, and then gets every byte", async () => {
  const env = open(await lab());
  const command = env.execStream("head -c 16000000 /dev/zero; : >done", { pty });
  await sleep(1500);
  expect(unwrap(await env.exists("done"))).toBe(false);
  expect((await screenOf(command)).length).toBe(16_000_000 + "[0]".length);
});

test("a terminal's command has the marker, and neither it nor its shell outlives destroy", async () => {
  const [env, watcher] = [open(await lab()), open(await lab())];
  const text = "echo $(ulimit -Hx) $$ $PPID; trap '' HUP TERM; sleep 60";
  const { value } = await env.execStream(text, { pty })[Symbol.asyncIterator]().next();
  const [hard, ...pids] = String(Buffer.from(value.data)).trim().split(" ");
  expect(`${hard}\n`).toBe(unwrap(await env.exec("ulimit -Hx")).stdout);
  const alive = async () => unwrap(await watcher.exec(`ps -o pid= ${pids.join(" ")} | wc -l`)).stdout;
  expect(await alive()).toBe("2\n");
  await env.destroy();
  await expect.poll(alive, { timeout: 20_000 }).toBe("0\n");
});
