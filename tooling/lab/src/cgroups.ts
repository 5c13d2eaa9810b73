import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { shellScript } from "./folders.ts";
import { run } from "./machine.ts";

const ROOT = "/sys/fs/cgroup";

/** Why the lab cannot run containers here. */
export function cgroupObstacle(): string | undefined {
  if (existsSync(join(ROOT, "freezer/cgroup.procs"))) return undefined;
  return "The lab runs containers only with cgroup v1. Boot Linux with systemd.unified_cgroup_hierarchy=0.";
}

/** Lists the cgroups that the box will make and join: children of the caller's, so that its limits cover the box. */
export function planCgroups(folder: string): void {
  const memberships = readFileSync("/proc/self/cgroup", "utf8").matchAll(/^\d+:(?:name=)?([^:\n]+):(.*)$/gm);
  const own = `execenv-lab-${basename(folder)}`;
  const lines = [...memberships].map(([, hierarchy = "", path = ""]) => `${join(ROOT, hierarchy, path, own)}\n`);
  writeFileSync(join(folder, "cgroups"), lines.join(""));
}

/** For a box whose pid 1 has been killed. */
export async function removeCgroups(folder: string): Promise<void> {
  const list = join(folder, "cgroups");
  if (existsSync(list)) await run("sh", [shellScript("remove-cgroups"), list]);
}
