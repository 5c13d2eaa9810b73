import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { totalmem } from "node:os";
import { basename, dirname, join } from "node:path";
import { shellScript } from "../folders.ts";
import { requireProgram, run } from "../system/machine.ts";

const ROOT = "/sys/fs/cgroup";

/** The limit on one box's processes and threads: a quarter of the pids that Linux has by default. */
const MAX_PROCESSES = 8192;

/** Every box gets a cgroup of these controllers. With the default `cpu` weight, it has the share of one program. */
const LIMITING_CONTROLLERS = ["cpu", "memory", "pids"];

/** Why the lab cannot run containers here. */
export function cgroupObstacle(): string | undefined {
  if (existsSync(join(ROOT, "freezer/cgroup.procs"))) return undefined;
  return "The lab runs containers only with cgroup v1. Boot Linux with systemd.unified_cgroup_hierarchy=0.";
}

/** Tells the box's scripts, and `createCgroups`, that it needs a cgroup in every hierarchy. */
export function allowContainers(folder: string): void {
  writeFileSync(join(folder, "runs-containers"), "");
}

/**
 * Creates a box's cgroups, with its caps, and lists them in its file `cgroups`. They are children of the caller's, so
 * the caller's limits cover the box too. Without writable v1 cgroups, a box that runs no containers goes uncapped.
 */
export function createCgroups(folder: string): void {
  const runsContainers = existsSync(join(folder, "runs-containers"));
  const memberships = readFileSync("/proc/self/cgroup", "utf8").matchAll(/^\d+:(?:name=)?([^:\n]+):(.*)$/gm);
  const list = join(folder, "cgroups");
  writeFileSync(list, "");
  for (const [, hierarchy = "", path = ""] of memberships) {
    if (!runsContainers && !hierarchy.split(",").some((name) => LIMITING_CONTROLLERS.includes(name))) continue;
    const cgroup = join(ROOT, hierarchy, path, `execenv-lab-${basename(folder)}`);
    // Outside a cgroup file system, mkdir could succeed and make an ordinary folder.
    if (!runsContainers && !existsSync(join(dirname(cgroup), "tasks"))) continue;
    try {
      mkdirSync(cgroup);
    } catch (error) {
      if (runsContainers) throw error;
      continue;
    }
    writeFileSync(list, `${cgroup}\n`, { flag: "a" });
    configure(cgroup);
  }
}

function configure(cgroup: string): void {
  const memoryBytes = Math.floor(Math.min(totalmem(), process.constrainedMemory() || totalmem()) / 2);
  // The order matters: the kernel accepts the limit with swap only after the limit without swap is set.
  const caps = {
    "memory.limit_in_bytes": memoryBytes,
    "memory.memsw.limit_in_bytes": memoryBytes,
    "pids.max": MAX_PROCESSES,
  };
  for (const [file, value] of Object.entries(caps)) {
    if (existsSync(join(cgroup, file))) writeFileSync(join(cgroup, file), String(value));
  }
  // A new cpuset admits no process until it has processors and memory.
  for (const file of ["cpuset.cpus", "cpuset.mems"]) {
    if (existsSync(join(cgroup, file))) writeFileSync(join(cgroup, file), readFileSync(join(cgroup, "..", file)));
  }
}

/** An argv prefix that runs a command in the box's cgroups. Every command that enters a box from outside needs it. */
export function joinCgroupsArgv(folder: string): string[] {
  return [requireProgram("sh"), shellScript("join-cgroups"), join(folder, "cgroups")];
}

/** Removes a box's cgroups. Its pid 1 must have been killed, or never have started. */
export async function removeCgroups(folder: string): Promise<void> {
  const list = join(folder, "cgroups");
  if (existsSync(list)) await run("sh", [shellScript("remove-cgroups"), list]);
}
