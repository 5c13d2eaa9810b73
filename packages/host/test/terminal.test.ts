import { spawnSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { unwrap } from "@execenv/core";
import { expect, test } from "vitest";
import { inNamespace, inNewProcess, isAlive, openEnv, openWorkspace, scratchFolder, stdoutOf } from "./fixtures.ts";

const pty = { cols: 80, rows: 24 };
const PTY = `{ pty: ${JSON.stringify(pty)} }`;
const eventually = (read) => expect.poll(read, { timeout: 20_000 });

async function firstLine(command) {
  const events = command[Symbol.asyncIterator]();
  let text = "";
  while (!text.includes("\n")) text += Buffer.from((await events.next()).value.data);
  return text.trim();
}

async function screenOf(command) {
  let text = "";
  for await (const event of command)
    text += event.data ? Buffer.from(event.data) : `[${event.exitCode ?? event.error}]`;
  return text;
}

test("an open terminal is in no other command's descriptors, and its own has only its three", async () => {
  const env = openEnv();
  await using open = env.execStream("echo; sleep 60", { pty });
  await firstLine(open);
  const list = "ls -1 /proc/$$/fd; :";
  expect(await stdoutOf(env, list)).toBe("0\n1\n2\n");
  expect(await screenOf(env.execStream(list, { pty }))).toBe("0\r\n1\r\n2\r\n[0]");
});

test("a reader that has stopped holds the command up, and then gets every byte", async () => {
  const env = openWorkspace();
  const command = env.execStream("head -c 8000000 /dev/zero; : >done", { pty });
  await sleep(1000);
  expect(unwrap(await env.exists("done"))).toBe(false);
  expect((await screenOf(command)).length).toBe(8_000_000 + "[0]".length);
});

test("input that no one reads blocks neither a resize nor a kill", async () => {
  const command = openEnv().execStream("stty raw -echo; echo up; exec sleep 60", { pty });
  await firstLine(command);
  const writing = command.write(new Uint8Array(4 * 1024 * 1024));
  unwrap(await command.resize({ cols: 100, rows: 30 }));
  unwrap(await command.kill());
  expect(unwrap(await command.wait())).toEqual({ exitCode: 143 });
  unwrap(await writing);
});

test("the exit comes through a terminal that prints in capitals or was left non-blocking", async () => {
  const env = openEnv();
  expect(await screenOf(env.execStream("stty olcuc tostop; echo ok; exit 3", { pty }))).toBe("OK\r\n[3]");
  const flood = "dd if=/dev/zero bs=1M count=64 oflag=nonblock 2>/dev/null; exit 4";
  expect(unwrap(await env.execStream(flood, { pty }).wait())).toEqual({ exitCode: 4 });
});

test("the client's size and TERM do not reach a terminal, and nothing of it stays in the temporary folder", async () => {
  const temp = scratchFolder();
  const body = `const env = createHostEnv();
    let text = "";
    const show = 'printenv TERM COLUMNS LINES; find "$TMPDIR" -mindepth 2; sleep 60';
    for await (const event of env.execStream(show, { ...${PTY}, idleTimeoutMs: 2000 })) text += Buffer.from(event.data ?? []);
    await env.destroy();
    return text;`;
  const variables = ["TERM=dumb", "COLUMNS=3", "LINES=4", `TMPDIR=${temp}`];
  expect(await inNewProcess(body, ["env", ...variables])).toBe("xterm-256color\r\n");
  expect(readdirSync(temp)).toEqual([]);
});

test("destroy ends a terminal's command, a child that ignores HUP, and the relay", async () => {
  const env = openEnv();
  const text = `(trap '' HUP; exec setsid sleep 60) & echo $! $$ $PPID $(ps -o ppid= $PPID); wait`;
  const pids = (await firstLine(env.execStream(text, { pty }))).split(" ");
  expect(pids.map(isAlive)).toEqual([true, true, true, true]);
  await env.destroy();
  expect(pids.slice(0, 2).filter(isAlive)).toEqual([]);
  await eventually(() => pids.filter(isAlive)).toEqual([]);
});

test("a terminal's command ends when its client dies", async () => {
  const pid = await inNewProcess(
    `const command = createHostEnv().execStream("echo $$; exec sleep 60", ${PTY});
     const { value } = await command[Symbol.asyncIterator]().next();
     fs.writeSync(1, Buffer.from(value.data));
     process.kill(process.pid, "SIGKILL");`,
    ["env", `TMPDIR=${scratchFolder()}`, "sh", "-c", 'exec 2>/dev/null; "$@"; :', "sh"],
  );
  expect(pid).toBeGreaterThan(1);
  await eventually(() => isAlive(pid)).toBe(false);
});

test("a command whose relay is killed is transport_lost, and is ended", async () => {
  const command = openEnv().execStream("trap '' HUP; echo $$ $(ps -o ppid= $PPID); exec sleep 60", { pty });
  const [pid, relay] = (await firstLine(command)).split(" ");
  process.kill(Number(relay), "SIGKILL");
  expect((await command.wait()).error).toMatchObject({ code: "transport_lost", mayHaveRun: true });
  await eventually(() => isAlive(pid)).toBe(false);
});

test("the client's own terminal is untouched", async (context) => {
  const hasScript = spawnSync("script", ["--version"]).status === 0;
  context.skip(!hasScript && process.env.CI !== "true", "This needs util-linux's script. Install it.");
  const body = `const { execSync } = await import("node:child_process");
    const state = () => String(execSync("stty -a </dev/tty"));
    const [before, env] = [state(), createHostEnv()];
    const command = env.execStream("stty raw -echo rows 3; echo stray >/dev/tty; exit 5", ${PTY});
    const end = unwrap(await command.wait());
    await env.destroy();
    return [end, state() === before];`;
  const inScript = ["bash", "-c", 'SHELL=/bin/bash exec script -qec "${*@Q}" /dev/null', "bash"];
  expect(await inNewProcess(body, ["env", "NO_COLOR=1", ...inScript])).toEqual([{ exitCode: 5 }, true]);
});

test("without the optional dependency, supports says so and a terminal is not_supported", async (context) => {
  const scope = dirname(dirname(import.meta.resolve("@lydell/node-pty").slice("file://".length)));
  const body = `const env = createHostEnv();
    const { error } = await env.execStream("true", ${PTY}).wait();
    const plain = codeOf(await env.exec("true"));
    await env.destroy();
    return [env.supports("pty"), error.code, error.message, plain];`;
  expect(await inNamespace(context, `mount -t tmpfs none '${scope}'`, body)).toEqual([
    false,
    "not_supported",
    expect.stringContaining("optional dependency @lydell/node-pty"),
    "ok",
  ]);
});
