import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { IMAGES, needs } from "@execenv/lab";
import { beforeEach, expect, test } from "vitest";
import { isRunning } from "../src/system/process-id.ts";
import { docker } from "./clients.ts";
import { boxesOf, closedFolder, inLab, inTestRun, lab, labWith, lanes, makeClone, options } from "./clone.ts";

beforeEach((context) => {
  needs(context, "own-docker");
  return makeClone();
});

/**
 * Pauses a container, which makes the box hardest to stop. Returns a function that lists the box's remaining cgroups,
 * processes and files.
 */
async function pauseContainer() {
  const { dockerHost } = lanes().docker.options;
  const { stdout } = await docker(dockerHost, "run", "--detach", "--network=none", IMAGES.busybox, "sleep", "100");
  expect(await docker(dockerHost, "pause", stdout.trim())).toMatchObject({ exitCode: 0 });
  const [{ folder, init, supervisor }] = boxesOf("docker");
  const cgroups = readFileSync(join(folder, "cgroups"), "utf8").trim().split("\n");
  expect(cgroups.filter(existsSync)).toContainEqual(expect.stringContaining("/freezer/"));
  return () => [...cgroups.filter(existsSync), ...[init, supervisor].filter(isRunning), ...readdirSync(inLab("boxes"))];
}

const daemonVariables = () => readFileSync(`/proc/${boxesOf("docker")[0].init.pid}/environ`, "utf8");

test("a killed test run leaves no process, cgroup or file of its daemon, even with a container paused", async () => {
  const testRun = inTestRun(`lab.startBackEnds("docker");
    console.log("started");
    process.stdin.resume();`);
  const owner = spawn(process.execPath, testRun, options());
  let leftovers;
  try {
    await once(owner.stdout, "data");
    expect(daemonVariables()).toContain("GOMAXPROCS=1");
    leftovers = await pauseContainer();
  } finally {
    owner.kill("SIGKILL");
  }
  await expect.poll(leftovers, { timeout: 30_000 }).toEqual([]);
});

test("down clears a daemon whose supervisor was killed, and up ignores the caller's DOCKER_HOST", async () => {
  expect(await labWith({ DOCKER_HOST: `unix://${closedFolder}/not-asked.sock` }, "up", "docker")).toMatchObject({
    exitCode: 0,
    stderr: "",
  });
  // The benchmark uses the daemons of `up`, so they must keep Go's defaults.
  expect(daemonVariables()).not.toMatch(/GOMAXPROCS|GOGC/);
  const leftovers = await pauseContainer();
  const [{ supervisor }] = boxesOf("docker");
  process.kill(-supervisor.pid, "SIGKILL");
  expect(await lab("down")).toMatchObject({ exitCode: 0, stderr: "" });
  expect(leftovers()).toEqual([]);
});
