import { spawn, spawnSync } from "node:child_process";
import { existsSync, readdirSync } from "node:fs";
import { unwrap } from "@execenv/core";
import { expect, onTestFinished, test } from "vitest";
import { ProcessSet } from "../src/commands/process-set.ts";
import { psTable } from "../src/commands/process-table.ts";
import { inNamespace, inNewProcess, isAlive, openEnv, openWorkspace, requires, stdoutOf } from "./fixtures.ts";

const ORPHAN = "env -i setsid sleep 60 >/dev/null 2>&1 & echo $!";
const eventually = (read) => expect.poll(read, { timeout: 20_000 });

test("a kill reaches a command's own orphans, and those of no other command or env", async () => {
  const [env, other] = [openEnv(), openEnv()];
  const [earlier, foreign] = [await stdoutOf(env, ORPHAN), await stdoutOf(other, ORPHAN)];
  const controller = new AbortController();
  const { error } = await env.exec(`echo $(${ORPHAN}); sleep 60`, {
    abortSignal: controller.signal,
    onStdout: () => controller.abort(),
  });
  expect(error.partial.stdout).toMatch(/^\d+\n$/);
  expect([error.partial.stdout, earlier, foreign].map(isAlive)).toEqual([false, true, true]);
  await env.destroy();
  expect([earlier, foreign].map(isAlive)).toEqual([false, true]);
});

test("destroy ends a child that has dropped the marker but stays in its command's group", async () => {
  const env = openEnv();
  const pid = await stdoutOf(env, "ulimit -x 5; sleep 60 >/dev/null 2>&1 & echo $!");
  expect(isAlive(pid)).toBe(true);
  await env.destroy();
  expect(isAlive(pid)).toBe(false);
});

test("a command that kills its parent is ended, its status is unknown, and the env recovers", async () => {
  const env = openEnv();
  let pid = "";
  const { error } = await env.exec("echo $$; kill -9 $PPID; sleep 60", { onStdout: (text) => (pid += text) });
  expect(error).toMatchObject({ code: "transport_lost", mayHaveRun: true });
  expect(pid).toMatch(/^\d+\n$/);
  await eventually(() => isAlive(pid)).toBe(false);
  expect(await stdoutOf(env, "echo again")).toBe("again\n");
});

test.each(["keeper", "launcher"])("a command runs exactly once after the idle %s was killed", async (victim) => {
  const env = openWorkspace();
  const keeper = Number(await stdoutOf(env, "echo $PPID"));
  const launcher = () => Number(spawnSync("pgrep", ["-P", String(keeper)]).stdout);
  await eventually(() => existsSync(`/proc/${launcher()}/fd/6`)).toBe(true);
  const pid = victim === "keeper" ? keeper : launcher();
  process.kill(pid, "SIGKILL");
  await eventually(() => isAlive(pid)).toBe(false);
  expect(await stdoutOf(env, "cat >>log; cat log", { stdin: "once" })).toBe("once");
});

test("commands follow a change of this process's umask and user", async (context) => {
  requires(context, "root");
  const seen = await inNewProcess(`
    const env = createHostEnv({ cwd: "/", inheritEnv: false });
    const look = async () => unwrap(await env.exec("echo $(umask) $(id -u) >/dev/stdout")).stdout;
    process.umask(0o022);
    const seen = [await look()];
    process.umask(0o077);
    seen.push(await look());
    process.setuid(65534);
    return [...seen, await look()];`);
  expect(seen).toEqual(["0022 0\n", "0077 0\n", "0077 65534\n"]);
});

test("an idle env does not keep Node alive, and its shells and commands end with Node", async () => {
  const [keeper, child] = await inNewProcess(
    `return unwrap(await createHostEnv().exec("sleep 60 & echo $PPID $!")).stdout.split(" ").map(Number);`,
  );
  await eventually(() => [keeper, child].filter(isAlive)).toEqual([]);
});

test("destroy leaves no descriptor and no shell behind", async () => {
  const cycle = async () => {
    const env = openEnv();
    const run = () => stdoutOf(env, "sleep 60 & echo $PPID", { stdin: "unread" });
    const keepers = await Promise.all(Array.from({ length: 8 }, run));
    await env.exec("true", { cwd: "/missing" });
    unwrap(await env.readStream("/etc/passwd"));
    unwrap(await env.openBound("/etc/passwd"));
    await env.destroy();
    expect(keepers.filter(isAlive)).toEqual([]);
    return readdirSync("/proc/self/fd").length;
  };
  // Node opens a few descriptors on first use and never closes them, so the first cycle is the baseline.
  const before = await cycle();
  expect(await cycle()).toBe(before);
});

test("without /proc, commands, input, long text and kills still work", async (context) => {
  const [output, long, killed, isGone] = await inNamespace(
    context,
    // Without /proc, conda-forge's Node cannot find the libraries beside it.
    'mount -t tmpfs none /proc; export LD_LIBRARY_PATH="${1%/*}/../lib"',
    `delete process.env.LD_LIBRARY_PATH;
     const env = createHostEnv();
     const output = unwrap(await env.exec("cat; echo e >&2; kill $$", { stdin: "in" }));
     const long = unwrap(await env.exec("#".repeat(200000) + "\\necho ok")).stdout;
     const stop = new AbortController();
     const killed = await env.exec("echo $$; exec sleep 60", { abortSignal: stop.signal, onStdout: () => stop.abort() });
     const probe = unwrap(await env.exec("kill -0 " + killed.error.partial.stdout));
     await env.destroy();
     return [output, long, codeOf(killed), probe.exitCode === 1];`,
  );
  expect(output).toMatchObject({ stdout: "in", stderr: "e\n", exitCode: 143, outputOpen: false });
  expect([long, killed, isGone]).toEqual(["ok\n", "aborted", true]);
});

test("with ps alone, a descendant that left the group is still reached after its parent has died", async () => {
  const text = `setsid sh -c 'trap "" TERM; echo $$; exec sleep 60' & wait`;
  const leader = spawn("sh", ["-c", text], { detached: true, stdio: ["ignore", "pipe", "ignore"] });
  const descendant = String(await new Promise((resolve) => leader.stdout.once("data", resolve)));
  onTestFinished(() => {
    if (isAlive(descendant)) process.kill(Number(descendant), "SIGKILL");
  });
  const processes = new ProcessSet(psTable, { posixSessions: () => [leader.pid], isMarker: () => false });
  await processes.signal("TERM");
  await eventually(() => leader.signalCode).toBe("SIGTERM");
  expect(await processes.signal("KILL")).toBe(true);
  await eventually(() => processes.signal("0")).toBe(false);
  expect(isAlive(descendant)).toBe(false);
});
