import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, existsSync, mkdirSync, mkdtempSync, openSync, readFileSync, rmSync } from "node:fs";
import type { Socket } from "node:net";
import { join } from "node:path";
import { labFolder, shellScript } from "../folders.ts";
import { install, installed } from "../programs/install.ts";
import { namespaceObstacle, SYSTEM_PATH } from "../system/machine.ts";
import { identify, isRunning, kill, type ProcessId } from "../system/process-id.ts";
import { waitUntil } from "../system/wait.ts";
import { createCgroups, joinCgroupsArgv, removeCgroups } from "./cgroups.ts";
import { USER } from "./root-tree.ts";

const START_LIMIT_MS = 180_000;

/** What another process needs to find a box and stop it. */
export interface BoxId {
  folder: string;
  init: ProcessId;
  supervisor: ProcessId;
}

/** A root file system in mount and PID namespaces of its own, with caps on memory and processes. It ends with the process that started it. */
export interface Box {
  id: BoxId;
  /** Lets the box outlive this process. */
  detach(): Promise<void>;
}

export interface BoxPlan {
  /** Runs as root and writes `/.lab/ready`. Without one, the box only waits to be entered. */
  server?: readonly string[];
  tmpfs?: Readonly<Record<string, string>> | undefined;
  readOnlyRoot?: boolean | undefined;
  /** Pid 1, for a box that does not live in its folder's `root`. */
  init?: readonly string[];
}

/** Starts a box whose folder `prepare` fills. The folder goes when the box does, however that happens. */
export async function startBox(name: string, prepare: (folder: string) => BoxPlan | Promise<BoxPlan>): Promise<Box> {
  const obstacle = namespaceObstacle();
  if (obstacle !== undefined) throw new Error(obstacle);
  await install();
  mkdirSync(labFolder("boxes"), { recursive: true });
  const folder = mkdtempSync(labFolder("boxes", `${name}-${process.pid}-`));
  try {
    const plan = await prepare(folder);
    createCgroups(folder);
    return await boot(folder, plan);
  } catch (error) {
    await removeCgroups(folder);
    rmSync(folder, { recursive: true, force: true });
    throw error;
  }
}

function rootedInit(plan: BoxPlan): string[] {
  const settings = [installed(), `${USER.id}:${USER.id}`, plan.readOnlyRoot ? "ro" : "rw"];
  const mounts = Object.entries(plan.tmpfs ?? {}).flatMap(([path, options]) => [path, options || "defaults"]);
  return ["sh", shellScript("boot"), ...settings, ...mounts, "--", ...(plan.server ?? [])];
}

async function boot(folder: string, plan: BoxPlan): Promise<Box> {
  const init = plan.init ?? rootedInit(plan);
  const output = openSync(join(folder, "log"), "a");
  // Stays readable when a failed box has removed its folder.
  const log = openSync(join(folder, "log"), "r");
  const child = spawn("bash", [shellScript("close-descriptors"), "sh", shellScript("supervise"), folder, ...init], {
    cwd: folder,
    env: { PATH: SYSTEM_PATH },
    stdio: ["pipe", output, output],
    detached: true, // so that Ctrl-C spares the supervisor, which cleans up
  });
  const tether = (child.stdin as Socket).on("error", () => {});
  try {
    await once(child, "spawn");
    const ended = () => child.exitCode !== null || child.signalCode !== null;
    await waitUntil(`${folder} to start`, () => ended() || existsSync(join(folder, "control/ready")), START_LIMIT_MS);
    const supervisor = ended() ? undefined : identify(Number(child.pid));
    const first = supervisor && identify(Number(readFileSync(join(folder, "control/pid"), "utf8")));
    if (!supervisor || !first)
      throw new Error(`A server or target of the lab did not start:\n${readFileSync(log, "utf8")}`);
    child.unref();
    tether.unref();
    return {
      id: { folder, init: first, supervisor },
      detach: () => new Promise((resolve) => tether.end("stay\n", resolve)),
    };
  } catch (error) {
    tether.destroy();
    throw error;
  } finally {
    closeSync(output);
    closeSync(log);
  }
}

/** Returns when every process, mount, cgroup and file of the box is gone. */
export async function stopBox({ folder, init, supervisor }: BoxId): Promise<void> {
  kill(init);
  await waitUntil(`${folder} to stop`, () => !isRunning(supervisor));
  // The rest is in case the supervisor was killed.
  await removeCgroups(folder);
  await waitUntil(`${folder} to stop`, () => !isRunning(init));
  rmSync(folder, { recursive: true, force: true });
}

/** Where this machine sees a path of the box. */
export function pathFromOutside({ id }: Box, path: string): string {
  return join(`/proc/${id.init.pid}/root`, path);
}

/** Runs Node among a box's processes, so that it ends with them, and on request in its network. It has an IPC channel. */
export function spawnNodeIn({ id }: Box, args: readonly string[], { network }: { network: boolean }): ChildProcess {
  const namespaces = [...(network ? ["--net"] : []), "--pid"];
  const enter = [...joinCgroupsArgv(id.folder), "nsenter", `--target=${id.init.pid}`, ...namespaces];
  // The channel is stdin, as the other descriptors are closed.
  return spawn("bash", [shellScript("close-descriptors"), ...enter, process.execPath, ...args], {
    cwd: "/",
    env: { PATH: SYSTEM_PATH },
    stdio: ["ipc", "ignore", "ignore"],
    detached: true,
  });
}
