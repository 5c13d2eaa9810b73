import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { totalmem } from "node:os";
import { basename } from "node:path";
import { needs, startSshd, startTarget } from "@execenv/lab";
import { expect, test } from "vitest";
import { labFolder } from "../src/folders.ts";
import { run, runScript } from "./processes.ts";

const read = (path) => readFileSync(path, "utf8");

/** The folder of a process's cgroup, from the text of its /proc/PID/cgroup. */
function cgroupOf(memberships, controller) {
  const path = new RegExp(`^\\d+:(?:\\w+,)*${controller}(?:,\\w+)*:(.*)$`, "m").exec(memberships)[1];
  return `/sys/fs/cgroup/${controller}${path}`;
}

function expectCapped(memberships) {
  const [cpu, memory, pids] = ["cpu", "memory", "pids"].map((controller) => cgroupOf(memberships, controller));
  for (const cgroup of [cpu, memory, pids]) expect(basename(cgroup)).toMatch(/^execenv-lab-/);
  expect(read(`${cpu}/cpu.shares`)).toBe("1024\n");
  expect(Number(read(`${memory}/memory.limit_in_bytes`))).toBeLessThanOrEqual(totalmem() / 2);
  expect(read(`${pids}/pids.max`)).toBe("8192\n");
}

// The need "own-docker" is met only with root and cgroup v1, which these tests need.
test.for(["ssh", "userlands", "docker", "k8s", "e2b", "adb", "device", "s3"])(
  "every box of %s has caps on memory and processes, and the default CPU weight",
  (backEnd, context) => {
    needs(context, "own-docker", backEnd === "k8s" ? "own-k8s" : backEnd);
    const { boxes } = JSON.parse(read(labFolder("started", `${backEnd}.json`)));
    expect(boxes).not.toEqual([]);
    for (const { init } of boxes) expectCapped(read(`/proc/${init.pid}/cgroup`));
  },
);

test.for([
  ["a target", () => startTarget({ userland: "dash-gnu" })],
  ["an SSH server", () => startSshd()],
])("commands on %s are held to its caps, and its cgroups go with it", async ([, start], context) => {
  needs(context, "own-docker");
  await using box = await start();
  const { stdout: memberships } = await runScript(box, "cat /proc/self/cgroup");
  expectCapped(memberships);
  const pids = cgroupOf(memberships, "pids");
  // Lowered, so that the test need not start thousands.
  writeFileSync(`${pids}/pids.max`, "30");
  const { stderr } = await runScript(box, "for i in $(seq 40); do sleep 9 >/dev/null 2>&1 & done");
  expect(stderr).toContain("Cannot fork");
  await box.stop();
  expect(["cpu", "memory", "pids"].map((name) => cgroupOf(memberships, name)).filter(existsSync)).toEqual([]);
});

test("a target works on a machine that offers no cgroups", async (context) => {
  needs(context, "own-docker");
  const program = `import { execFileSync } from "node:child_process";
    import { startTarget } from "@execenv/lab";
    const { argv, stop } = await startTarget({ userland: "busybox" });
    process.stdout.write(execFileSync(argv[0], [...argv.slice(1), "cat", "/proc/self/cgroup"]));
    await stop();`;
  const hidden = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /sys/fs/cgroup && exec "$@"', "sh"];
  expect(await run([...hidden, process.execPath, "--input-type=module", "-e", program])).toEqual({
    exitCode: 0,
    stdout: read("/proc/self/cgroup"),
    stderr: "",
  });
});
