import { readdirSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { unwrap } from "@execenv/core";
import { describe, expect, test } from "vitest";
import { awaitFile, eventually, finish, jobFolders, MIB, next, start } from "./jobs.ts";
import { privateEnv, USERLANDS } from "./targets.ts";

const flood = (bytes) => `yes ${"y".repeat(1023)} | head -c ${bytes}`;
const isRunning = async (env) => unwrap(await env.listBackground())[0].running;

describe.each(USERLANDS)("on %s", (userland) => {
  test("each of a few slow lines can be polled before the next is printed", async (context) => {
    const { env, target } = await privateEnv(context, { userland });
    const id = await start(env, `for n in 1 2 3; do echo out $n; printf "err $n" >&2; ${awaitFile("$n")}; done`);
    for (const round of [1, 2, 3]) {
      const seen = { stdout: "", stderr: "" };
      await eventually(async () => {
        const { stdout, stderr } = unwrap(await env.pollBackground(id));
        return Object.assign(seen, { stdout: seen.stdout + stdout, stderr: seen.stderr + stderr });
      }).toEqual({ stdout: `out ${round}\n`, stderr: `err ${round}` });
      writeFileSync(target.outside(`/workspace/${round}`), "");
    }
  });

  // The disk has exactly 10 MiB, so saved output that needed more would lose part of the 4 MiB that must be kept.
  test("a flood stays within 10 MiB of disk, and its end is kept", async (context) => {
    const { env, target } = await privateEnv(context, { userland, tmpfs: { "/tmp": "size=10m" } });
    const id = await start(env, flood(40 * MIB));
    await eventually(() => isRunning(env)).toBe(false);
    const { stdout, dropped } = await finish(env, id);
    expect([stdout.length, dropped]).toEqual([4 * MIB, 36 * MIB]);
    const [folder] = jobFolders(target);
    const used = readdirSync(folder).reduce((sum, name) => sum + statSync(join(folder, name)).size, 0);
    expect(used).toBeGreaterThanOrEqual(4 * MIB);
    expect(used).toBeLessThan(10 * MIB);
  });

  test("polls during a flood give or count every byte once", async (context) => {
    const { env } = await privateEnv(context, { userland });
    const { stdout, dropped, exitCode } = await finish(env, await start(env, flood(20 * MIB)));
    expect([stdout.length + dropped, exitCode]).toEqual([20 * MIB, 0]);
  });

  test("on a full disk a command starts, runs on and has a status, and what it printed is counted", async (context) => {
    const { env } = await privateEnv(context, { userland, tmpfs: { "/tmp": "size=1m" } });
    expect(unwrap(await env.exec("cat /dev/zero >/tmp/fill")).exitCode).toBe(1);
    const id = await start(env, `${flood(3 * MIB)}; exit 7`);
    expect(await finish(env, id)).toEqual({ stdout: "", dropped: 3 * MIB, exitCode: 7 });
  });

  test("the spool is whole again soon after a full disk has been freed", async (context) => {
    const { env } = await privateEnv(context, { userland, tmpfs: { "/tmp": "size=8m" } });
    const id = await start(
      env,
      `cat /dev/zero >/tmp/fill; ${flood(2 * MIB)}; rm /tmp/fill; ${flood(3 * MIB)}; echo end`,
    );
    const { stdout, dropped } = await finish(env, id);
    expect([stdout.length + dropped, stdout.slice(-6)]).toEqual([5 * MIB + 4, "y\nend\n"]);
    expect(stdout.length).toBeGreaterThan(MIB);
    expect(dropped).toBeGreaterThan(MIB);
  });

  test("if the temporary folder is deleted, the command runs on, and what was lost is counted", async (context) => {
    const { env } = await privateEnv(context, { userland });
    const id = await start(env, `echo before; ${awaitFile("go")}; ${flood(3 * MIB)}; echo end; exit 3`);
    expect((await next(env, id)).stdout).toBe("before\n");
    await eventually(async () => unwrap(await env.exec("rm -rf /tmp/*")).exitCode).toBe(0);
    expect(await isRunning(env)).toBe(true);
    unwrap(await env.writeFile("go", ""));
    const { stdout, dropped, exitCode } = await finish(env, id);
    expect([stdout.length + dropped, stdout.slice(-6), exitCode]).toEqual([3 * MIB + 4, "y\nend\n", 3]);

    unwrap(await env.exec("rm -rf /tmp/*"));
    expect(await next(env, id)).toMatchObject({ stdout: "", running: false, exitCode: 3 });
    expect((await finish(env, await start(env, "echo new"))).stdout).toBe("new\n");
  });
});

test.for(["dd", "tee", "wc"])("without %s, a start says so and runs nothing", async (tool, context) => {
  const { env } = await privateEnv(context, { userland: "dash-gnu", without: [tool] });
  expect((await env.startBackground(": >ran")).error).toMatchObject({
    code: "not_supported",
    reason: "missing_tool",
    mayHaveRun: false,
    message: expect.stringContaining(`need ${tool} `),
  });
  expect([unwrap(await env.exists("ran")), unwrap(await env.listBackground())]).toEqual([false, []]);
});
