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

/** Mount and PID namespaces with caps on memory and processes. A box ends with the process that started it. */
export interface Box {
  id: BoxId;
  /** Lets the box outlive this process. */
  detach(): Promise<void>;
}

/** The members that all private servers and targets have. */
export interface BoxHandle extends AsyncDisposable {
  box: Box;
  /** Converts a path in the box to the path at which this machine sees the same file. */
  outside(path: string): string;
  stop(): Promise<void>;
}

/** What runs in a box, and its mounts. */
export interface BoxPlan {
  /**
   * The server's argv. It runs as root and writes `/.lab/ready` when it is ready. Without a server, the box idles until
   * a command enters it.
   */
  server?: readonly string[];
  tmpfs?: Readonly<Record<string, string>> | undefined;
  readOnlyRoot?: boolean | undefined;
  /** The argv of pid 1, for a box that does not use its folder's `root` as its root file system. */
  init?: readonly string[];
}

/** Starts a box, after `prepare` has filled its folder. The folder is deleted when the box ends, for whatever reason. */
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
  // Opened now, so that the log can still be read after a failed box has deleted its folder.
  const log = openSync(join(folder, "log"), "r");
  const child = spawn("bash", [shellScript("close-descriptors"), "sh", shellScript("supervise"), folder, ...init], {
    cwd: folder,
    env: { PATH: SYSTEM_PATH },
    stdio: ["pipe", output, output],
    detached: true, // so that Ctrl-C spares the supervisor, which cleans up
  });
  const ownerPipe = (child.stdin as Socket).on("error", () => {});
  try {
    await once(child, "spawn");
    const ended = () => child.exitCode !== null || child.signalCode !== null;
    await waitUntil(`${folder} to start`, () => ended() || existsSync(join(folder, "control/ready")), START_LIMIT_MS);
    const supervisor = ended() ? undefined : identify(Number(child.pid));
    const initProcess = supervisor && identify(Number(readFileSync(join(folder, "control/pid"), "utf8")));
    if (!supervisor || !initProcess)
      throw new Error(`A server or target of the lab did not start:\n${readFileSync(log, "utf8")}`);
    child.unref();
    ownerPipe.unref();
    return {
      id: { folder, init: initProcess, supervisor },
      detach: () => new Promise((resolve) => ownerPipe.end("stay\n", resolve)),
    };
  } catch (error) {
    ownerPipe.destroy();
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
  // The supervisor normally does the following. It is repeated in case the supervisor was killed.
  await removeCgroups(folder);
  await waitUntil(`${folder} to stop`, () => !isRunning(init));
  rmSync(folder, { recursive: true, force: true });
}

export function handleFor(box: Box): BoxHandle {
  const stop = () => stopBox(box.id);
  return { box, outside: (path) => join(`/proc/${box.id.init.pid}/root`, path), stop, [Symbol.asyncDispose]: stop };
}

/** Runs Node with an IPC channel in a box's PID namespace, so that it ends with the box. `network` joins that too. */
export function spawnNodeIn({ id }: Box, args: readonly string[], { network }: { network: boolean }): ChildProcess {
  const namespaces = [...(network ? ["--net"] : []), "--pid"];
  const enter = [...joinCgroupsArgv(id.folder), "nsenter", `--target=${id.init.pid}`, ...namespaces];
  // The IPC channel is descriptor 0, because close-descriptors.sh closes every descriptor above 2.
  return spawn("bash", [shellScript("close-descriptors"), ...enter, process.execPath, ...args], {
    cwd: "/",
    env: { PATH: SYSTEM_PATH },
    stdio: ["ipc", "ignore", "ignore"],
    detached: true,
  });
}
