import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { needs } from "@execenv/lab";
import { beforeEach, expect, test } from "vitest";
import { install } from "../src/programs/install.ts";
import { isRunning, kill } from "../src/system/process-id.ts";
import { boxesOf, clone, closedFolder, inLab, inTestRun, lab, lanes, makeClone, options, script } from "./clone.ts";
import { run, runScript } from "./processes.ts";

beforeEach(async (context) => {
  needs(context, "sshd");
  await install();
  return makeClone();
});

test("up writes lanes that work, a second up changes nothing, and down leaves nothing", async () => {
  expect(await lab("status")).toMatchObject({ exitCode: 1 });
  expect(await lab("up", "ssh", "userlands")).toMatchObject({ exitCode: 0, stderr: "" });
  const first = lanes();
  for (const name of ["ssh", "ssh-dropbear", "ssh-program", "mksh-toybox"]) {
    expect(await runScript(first[name].options, "echo ok")).toEqual({ exitCode: 0, stdout: "ok\n", stderr: "" });
  }
  const sourced = await run(["sh", "-c", '. .lab/env && ssh -F "$LAB_SSH_CONFIG" lab id -un'], options());
  expect(sourced.stdout).toBe("lab\n");
  await lab("up", "ssh", "userlands");
  expect(lanes()).toEqual(first);
  expect(await lab("status", "ssh", "userlands")).toMatchObject({ exitCode: 0 });

  const boxes = [...boxesOf("ssh"), ...boxesOf("userlands")];
  expect(await lab("down")).toMatchObject({ exitCode: 0, stderr: "" });
  expect(boxes.flatMap(({ init, supervisor }) => [init, supervisor]).filter(isRunning)).toEqual([]);
  expect(readdirSync(inLab("boxes"))).toEqual([]);
  expect(existsSync(inLab("lanes.yaml"))).toBe(false);
  expect(readFileSync("/proc/self/mountinfo", "utf8")).not.toContain(closedFolder);
  expect(await lab("down")).toMatchObject({ exitCode: 0, stderr: "" });
});

test("two ups at once start one lab, and up replaces a back end that has partly died", async () => {
  await Promise.all([lab("up", "userlands"), lab("up", "busybox")]);
  expect(readdirSync(inLab("boxes"))).toHaveLength(4);
  expect(lanes()).not.toHaveProperty("ssh");
  const [{ init }] = boxesOf("userlands");
  kill(init);
  await expect.poll(() => isRunning(init), { timeout: 30_000 }).toBe(false);
  await lab("up", "userlands");
  expect(readdirSync(inLab("boxes"))).toHaveLength(4);
  expect((await runScript(lanes()["dash-gnu"].options, "echo ok")).stdout).toBe("ok\n");
});

test("an unknown back end is refused with the names that exist", async () => {
  expect(await lab("up", "shh")).toMatchObject({ exitCode: 1, stderr: expect.stringContaining("ssh, userlands") });
});

test("private servers, targets and a test run's back ends end with their process, even on kill -9", async () => {
  await lab("up", "ssh");
  const kept = readdirSync(inLab("boxes"));
  const owner = spawn(
    process.execPath,
    inTestRun(`lab.startBackEnds("ssh", "userlands");
      await Promise.all([lab.startSshd(), lab.startTarget({ userland: "busybox" })]);
      console.log("started");
      process.stdin.resume();`),
    options(),
  );
  await once(owner.stdout, "data");
  expect(readdirSync(inLab("boxes"))).toHaveLength(kept.length + 6);
  owner.kill("SIGKILL");
  // A box's folder goes only after its last process.
  await expect.poll(() => readdirSync(inLab("boxes")), { timeout: 30_000 }).toEqual(kept);
});

test("a private hub and device end with their process, even on kill -9", async () => {
  const start =
    'import { startDevice } from "@execenv/lab"; await startDevice(); console.log("started"); process.stdin.resume();';
  // In the real checkout, since the clone lacks the command.
  const owner = spawn(process.execPath, script(start), { env: { ...options().env, EXECENV_LAB_DIR: inLab() } });
  await once(owner.stdout, "data");
  expect(readdirSync(inLab("boxes"))).toHaveLength(1);
  owner.kill("SIGKILL");
  await expect.poll(() => readdirSync(inLab("boxes")), { timeout: 30_000 }).toEqual([]);
});

test("a test run takes down only what it started", async () => {
  await lab("up", "userlands");
  const before = lanes();
  const testRun = inTestRun('lab.startBackEnds("ssh", "userlands"); console.log(lab.labLanes().ssh.type)');
  expect(await run([process.execPath, ...testRun], options())).toMatchObject({
    exitCode: 0,
    stdout: "ssh\n",
    stderr: "",
  });
  expect(lanes()).toEqual(before);
  expect(readdirSync(inLab("boxes"))).toHaveLength(4);
});

test("a user who is not root can read a checkout below a closed folder", async () => {
  const inner = script('import "yaml"; console.log(process.getuid(), process.cwd())');
  const outer = script(`import { runNodeAsUser } from "./tooling/lab/dist/index.js";
    console.log(JSON.stringify(await runNodeAsUser(${JSON.stringify(inner)})));`);
  const { stdout } = await run([process.execPath, ...outer], options());
  expect(JSON.parse(stdout)).toEqual({ exitCode: 0, stdout: `65534 ${clone}\n`, stderr: "" });
});
