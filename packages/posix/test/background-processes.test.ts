import { execFile } from "node:child_process";
import { readdirSync } from "node:fs";
import { promisify } from "node:util";
import { unwrap } from "@execenv/core";
import { createCommandEnv } from "@execenv/posix";
import { describe, expect, test } from "vitest";
import {
  awaitFile,
  envWithEditedRequests,
  eventually,
  finish,
  groupsOf,
  jobFolders,
  next,
  processesIn,
  start,
} from "./jobs.ts";
import { privateEnv, USERLANDS } from "./targets.ts";

const SERVER = "sleep 100 & echo up; wait";
/** A command that exits at once, and leaves a child that keeps its output open. */
const DAEMON = "sleep 100 & echo up";

/** Starts commands that print "up", and returns their ids and the ids of their process groups. */
async function startAll(env, target, commands) {
  const ids = await Promise.all(commands.map((command) => start(env, command)));
  for (const id of ids) expect((await next(env, id)).stdout).toBe("up\n");
  const groups = ids.flatMap((id) => Object.values(groupsOf(target, id)));
  expect(processesIn(target, groups).length).toBeGreaterThan(groups.length);
  return { ids, groups };
}

async function expectNothingLeft(env, target) {
  const disposed = await startAll(env, target, [SERVER, DAEMON]);
  await env.disposeBackgroundShells();
  expect(jobFolders(target)).toEqual([]);
  await eventually(() => processesIn(target, disposed.groups)).toEqual([]);
  expect(jobFolders(target)).toEqual([]);

  const destroyed = await startAll(env, target, [SERVER, DAEMON]);
  await env.destroy();
  expect(processesIn(target, destroyed.groups)).toEqual([]);
  expect(readdirSync(target.outside("/tmp"))).toEqual([]);
}

describe.each(USERLANDS)("on %s", (userland) => {
  test("no process and no file is left after dispose, or after destroy", async (context) => {
    const { env, target } = await privateEnv(context, { userland });
    await expectNothingLeft(env, target);
  });

  test("a command that has exited and closed its output has ended, with no wait for children", async (context) => {
    const { env, target } = await privateEnv(context, { userland });
    // With this sleep, a wait for children would outlast the test.
    unwrap(await env.writeFile("bin/sleep", "#!/bin/sh\nexec /usr/bin/sleep 100\n"));
    unwrap(await env.setMode("bin/sleep", 0o755));
    await using patient = createCommandEnv({ argv: [...target.argv, "env", "PATH=/workspace/bin:/usr/bin"] });
    expect((await finish(patient, await start(patient, "exit 3"))).exitCode).toBe(3);
  });

  test("no value of a variable shows in the process list or in the spool's folder", async (context) => {
    const { env } = await privateEnv(context, { userland }, { env: { FROM_ENV: "hunter1" } });
    const look =
      'cat /proc/[0-9]*/cmdline /tmp/*/bg-*/pids.*; grep -r "hunte[r]" /tmp/*/bg-*; echo ${#FROM_ENV}${#FROM_CALL}';
    const { stdout } = await finish(env, await start(env, look, { env: { FROM_CALL: "hunter22" } }));
    expect(stdout).toMatch(/execenv.*78\n$/s);
    expect(stdout).not.toContain("hunter");
  });

  test("a command whose keeper is killed keeps its output so far, can be killed, and has no status", async (context) => {
    const { env, target } = await privateEnv(context, { userland });
    const { ids, groups } = await startAll(env, target, [SERVER]);
    const { keeper } = groupsOf(target, ids[0]);
    expect(unwrap(await env.exec(`kill -KILL -${keeper}`)).exitCode).toBe(0);
    await eventually(() => processesIn(target, [keeper])).toEqual([]);
    expect(unwrap(await env.pollBackground(ids[0], { cursor: `${ids[0]}:0:0` }))).toMatchObject({
      stdout: "up\n",
      running: true,
    });
    unwrap(await env.killBackground(ids[0]));
    expect(processesIn(target, groups)).toEqual([]);
    expect(await finish(env, ids[0])).toEqual({ stdout: "", dropped: 0, exitCode: undefined });
  });

  test("an exit handler kills several commands, although a poll is in flight", async (context) => {
    const { target } = await privateEnv(context, { userland });
    const script = `
      import { createCommandEnv } from "@execenv/posix";
      const env = createCommandEnv(${JSON.stringify({ argv: target.argv, cwd: target.cwd })});
      const ids = [];
      for (const _ of [1, 2, 3]) ids.push((await env.startBackground(${JSON.stringify(SERVER)})).value);
      for (const id of ids) await env.pollBackground(id, { waitMs: 30_000 });
      // Each open file reserves a file shell, so this waits until a second one has booted.
      const bound = await Promise.all([1, 2].map(() => env.openBound("/etc/passwd")));
      for (const { value } of bound) await value.close();
      process.on("exit", () => console.log(JSON.stringify(ids.map((id) => [id, env.killBackgroundNow(id)]))));
      void env.pollBackground(ids[0]);
      setImmediate(() => process.exit());`;
    const node = promisify(execFile)(process.execPath, ["--input-type=module", "-e", script], {
      cwd: import.meta.dirname,
    });
    const answers = JSON.parse((await node).stdout);
    expect(answers.map(([, answer]) => answer)).toEqual(["no_pgid", "no_pgid", "no_pgid"]);
    const groups = answers.flatMap(([id]) => Object.values(groupsOf(target, id)));
    await eventually(() => processesIn(target, groups)).toEqual([]);
  });
});

describe("a start on a connection that fails", () => {
  test("whose answer is lost says mayHaveRun, and the command can be listed, polled and killed", async (context) => {
    const { target } = await privateEnv(context, { userland: "dash-gnu" });
    const env = envWithEditedRequests(context, target, (text, channel) => {
      if (/^\w+ start_detached /.test(text)) channel.stdout.removeAllListeners("data").once("data", channel.close);
      return text;
    });
    expect((await env.startBackground(SERVER)).error).toMatchObject({ code: "transport_lost", mayHaveRun: true });
    const [{ id, ...entry }] = unwrap(await env.listBackground());
    expect(entry).toEqual({ command: SERVER, running: true });
    expect((await next(env, id)).stdout).toBe("up\n");
    unwrap(await env.killBackground(id));
    expect((await finish(env, id)).exitCode).toBe(143);
  });

  test("whose request is cut short runs nothing, and is listed as ended", async (context) => {
    const { target } = await privateEnv(context, { userland: "dash-gnu" });
    const env = envWithEditedRequests(context, target, (text, channel) => {
      if (!/\nprepare_job '/.test(text)) return text;
      setImmediate(() => channel.close());
      return text.slice(0, -"}\n".length);
    });
    expect((await env.startBackground(": >ran")).error).toMatchObject({ code: "transport_lost", mayHaveRun: true });
    expect(unwrap(await env.listBackground())).toMatchObject([{ running: false }]);
    await env.disposeBackgroundShells();
    expect([unwrap(await env.listBackground()), unwrap(await env.exists("ran"))]).toEqual([[], false]);
  });
});

const withoutProc = (text) => text.replace("if read -r _pid _rest </proc/", "$&absent/");

describe.each([
  [
    "a limit on file locks that is too low for a marker",
    (context, target) => {
      const env = createCommandEnv({ argv: [...target.argv, "sh", "-c", 'ulimit -x 9; exec "$0"'], cwd: target.cwd });
      context.onTestFinished(() => env.destroy());
      return env;
    },
  ],
  // Hide /proc only from the probe. It must stay mounted, because Linux's ps and /dev/fd need it.
  [
    "ps in place of /proc",
    (context, target) =>
      envWithEditedRequests(context, target, (text) => withoutProc(text).replace("_os=$(uname -s)", "_os=FreeBSD")),
  ],
  ["neither /proc nor a ps that works", (context, target) => envWithEditedRequests(context, target, withoutProc)],
])("with %s", (_title, createEnv) => {
  async function unmarkedEnv(context) {
    const { target } = await privateEnv(context, { userland: "bash-no-setsid", with: ["ps", "uname"] });
    const env = createEnv(context, target);
    expect(unwrap(await env.exec("ulimit -x")).stdout).toMatch(/^(\d|unlimited)\n$/);
    return { env, target };
  }

  test("output and status come, and each kind of kill reaches its own command alone", async (context) => {
    const { env, target } = await unmarkedEnv(context);
    const commands = [SERVER, SERVER, `echo up; ${awaitFile("go")}; echo on; exit 3`];
    const [killed, killedNow, spared] = (await startAll(env, target, commands)).ids;
    unwrap(await env.killBackground(killed));
    expect(processesIn(target, [groupsOf(target, killed).command])).toEqual([]);
    env.killBackgroundNow(killedNow);
    expect([(await finish(env, killed)).exitCode, (await finish(env, killedNow)).exitCode]).toEqual([143, 137]);
    unwrap(await env.writeFile("go", ""));
    expect(await finish(env, spared)).toEqual({ stdout: "on\n", dropped: 0, exitCode: 3 });
  });

  test("no process and no file is left after dispose, or after destroy", async (context) => {
    const { env, target } = await unmarkedEnv(context);
    await expectNothingLeft(env, target);
  });
});
