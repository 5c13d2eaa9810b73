import { randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { labLanes, needs, unavailable } from "@execenv/lab";
import { beforeEach, describe, expect, test } from "vitest";
import { BIN, configOf, execenv, inShell, start } from "./fixtures.ts";

describe.for(["host", "ssh"])("on %s", (name) => {
  let lane;
  let files;
  beforeEach((context) => {
    const reason = name === "host" ? undefined : unavailable(name);
    if (reason) context.skip(reason);
    lane = name === "host" ? { type: "host" } : labLanes()[name];
    files = configOf(lane);
  });

  const isRunning = async (pid) => {
    const { code } = await execenv(["exec", "-c", `ps -o stat= -p ${Number(pid)} | grep -qv Z`], { files });
    expect([0, 1]).toContain(code);
    return code === 0;
  };

  test("stdin, both outputs and the exit code pass through byte for byte", async () => {
    const stdin = randomBytes(8 * 2 ** 20);
    const run = await execenv(["exec", "-c", "cat; printf '\\377\\0\\r\\n' >&2; exit 7"], { files, stdin });
    expect(run.bytes.equals(stdin)).toBe(true);
    expect([...run.errorBytes]).toEqual([255, 0, 13, 10]);
    expect(run.code).toBe(7);
  });

  test("an argv is not expanded, and its flags are not ours", async () => {
    const words = ["$HOME", "*", "", "a b", "--help", "--", "-c", "--lane", "it's"];
    // Without --, a --lane after the program is a usage error.
    for (const [separator, given] of [
      [["--"], words],
      [[], words.filter((word) => word !== "--lane")],
    ]) {
      const run = await execenv(["exec", ...separator, "printf", "<%s>", ...given], { files });
      expect(run.stdout).toBe(given.map((word) => `<${word}>`).join(""));
    }
  });

  test.skipIf(!existsSync("/proc/self/cmdline"))("an argument that is not UTF-8 keeps its bytes", async () => {
    const run = await inShell(`"$BIN" exec -- printf %s $'a\\xff'`, { files });
    expect([...run.bytes]).toEqual([97, 255]);
  });

  test.for([
    ["exit 124", 124],
    ["exit 255", 255],
    ["kill -9 $$", 137],
  ])("`%s` gives %i, and no word of ours", async ([text, code]) => {
    expect(await execenv(["exec", "-c", text], { files })).toMatchObject({ code, stdout: "", stderr: "" });
  });

  test("/dev/null stays no pipe, and a file or an empty pipe is input", async () => {
    const probe = `"$BIN" exec -c 'test -p /dev/stdin -o -S /dev/stdin; echo $? $(cat)'`;
    const run = await inShell(`${probe} </dev/null; ${probe} <&-; : | ${probe}; echo x >f; ${probe} <f`, { files });
    expect(run.stdout).toBe("1\n1\n0\n0 x\n");
  });

  test("input and output flow while the command runs, and an open stdin does not hold the exit up", async () => {
    const run = start(BIN, ["exec", "-c", "echo ready; read x; echo $x"], { files, stdin: "open" });
    expect(await run.firstOutput()).toBe("ready\n");
    run.child.stdin.write("go\n");
    expect(await run.finish()).toMatchObject({ code: 0, stdout: "go\n" });
  });

  test("input that never ends does not hold the exit up", async () => {
    expect(await inShell('yes | "$BIN" exec -- head -n 1', { files })).toMatchObject({ code: 0, stdout: "y\n" });
  });

  test("a reader that is late holds the command back, and loses nothing", async () => {
    const command = "head -c 200000000 /dev/zero; echo written >&2";
    const run = await inShell(`"$BIN" exec -c '${command}' | { sleep 2; echo reading >&2; wc -c; }`, { files });
    expect(run.stderr).toBe("reading\nwritten\n");
    expect(Number(run.stdout)).toBe(200_000_000);
  });

  test("when the reader goes away, the command is killed and the end is quiet", async () => {
    const run = await inShell(`set -o pipefail; "$BIN" exec -c 'yes $$' | head -n 1`, { files });
    expect(run).toMatchObject({ code: 141, stderr: "" });
    expect(await isRunning(run.stdout)).toBe(false);
  });

  test.for([
    ["SIGINT", 130],
    ["SIGTERM", 143],
    ["SIGHUP", 129],
  ])("%s to the process group kills the command's children, and gives %i", async ([signal, code]) => {
    const run = start(BIN, ["exec", "-c", "trap '' TERM HUP; sleep 100 & echo $!; wait"], { files });
    const pid = await run.firstOutput();
    expect(await isRunning(pid)).toBe(true);
    process.kill(-Number(run.child.pid), signal);
    run.child.kill(signal);
    expect(await run.finish()).toMatchObject({ code, stderr: "" });
    expect(await isRunning(pid)).toBe(false);
  });

  test("an interrupted command can clean up and say so", async () => {
    const run = start(BIN, ["exec", "-c", "trap 'echo bye' TERM; sleep 100 & echo up; wait"], { files });
    await run.firstOutput();
    process.kill(-Number(run.child.pid), "SIGINT");
    expect(await run.finish()).toMatchObject({ code: 130, stdout: "bye\n" });
  });

  test("a signal gets through while nobody reads the output", async () => {
    const run = start(BIN, ["exec", "--", "yes"], { files });
    await run.firstOutput();
    run.child.kill("SIGTERM");
    expect(await run.exited).toBe(143);
  });

  test("a timeout gives 124 and one line", async () => {
    const timed = configOf({ ...lane, options: { ...lane.options, execTimeoutMs: 300 } });
    const run = await execenv(["exec", "--", "sleep", "100"], { files: timed });
    expect(run.code).toBe(124);
    expect(run.stderr).toMatch(/^execenv: .*300 ms.*\n$/);
  });
});

test("Ctrl-C spares the program of a command lane, which still has to carry the kill", async (context) => {
  needs(context, "ssh-program");
  const files = configOf(labLanes()["ssh-program"]);
  const run = start(BIN, ["exec", "-c", "trap 'echo bye' TERM; sleep 100 & echo up; wait"], { files });
  await run.firstOutput();
  process.kill(-Number(run.child.pid), "SIGINT");
  expect(await run.finish()).toMatchObject({ code: 130, stdout: "bye\n", stderr: "" });
});
