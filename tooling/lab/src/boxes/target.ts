import { isAbsolute, normalize } from "node:path";
import { shellScript } from "../folders.ts";
import { requireProgram } from "../system/machine.ts";
import { type Box, pathFromOutside, startBox, stopBox } from "./box.ts";
import { joinCgroupsArgv } from "./cgroups.ts";
import { layOutBox, USER } from "./root-tree.ts";
import { programsOf, type Userland } from "./userlands.ts";

/** What a private target has and lacks. */
export interface TargetOptions {
  userland: Userland;
  /** Programs to leave out. BusyBox can only do without `sh`, as its shell needs no file to run a tool. */
  without?: readonly string[];
  /** Programs to add, from the lab's packages or else from this machine. */
  with?: readonly string[];
  /** Mount options by absolute path, such as `{ "/workspace": "size=1m,noexec" }`. All may write to a tmpfs by default. */
  tmpfs?: Readonly<Record<string, string>>;
  /** Leaves only `tmpfs` and `/dev/shm` writable. */
  readOnlyRoot?: boolean;
}

/** A running target, for `createCommandEnv({ argv, cwd })`. */
export interface Target extends AsyncDisposable {
  /** Runs the arguments after it in the target, as a user who is not root. */
  argv: string[];
  cwd: string;
  home: string;
  /** Where the test's own `node:fs` finds a path of the target. */
  outside(path: string): string;
  stop(): Promise<void>;
}

/** Starts a private target. It ends with this process at the latest. */
export async function startTarget(options: TargetOptions): Promise<Target> {
  return (await bootTarget(options)).target;
}

export async function bootTarget(options: TargetOptions): Promise<{ target: Target; box: Box }> {
  const { userland, tmpfs, readOnlyRoot } = options;
  for (const path of Object.keys(tmpfs ?? {})) {
    if (!isAbsolute(path) || normalize(path) !== path) {
      throw new Error(`A tmpfs needs a plain absolute path, not ${JSON.stringify(path)}.`);
    }
  }
  const box = await startBox("target", async (folder) => {
    layOutBox(folder, await programsOf(userland, options.with ?? [], options.without ?? []), "/bin/sh");
    return { tmpfs, readOnlyRoot };
  });
  const { name, id, home, cwd } = USER;
  const variables = [`HOME=${home}`, `USER=${name}`, `LOGNAME=${name}`, "PATH=/usr/local/bin:/usr/bin:/bin"];
  const clear = [requireProgram("env"), "--default-signal", "-i"];
  // Cleared twice: bash must not read the caller's variables, nor the target get those that bash adds.
  const closeDescriptors = [requireProgram("bash"), shellScript("close-descriptors")];
  const reset = [...clear, ...closeDescriptors, ...joinCgroupsArgv(box.id.folder), ...clear, ...variables];
  // Only a box has this home, so a pid that has since been reused runs nothing on the machine.
  const enter = [requireProgram("nsenter"), `--target=${box.id.init.pid}`, "--mount", "--pid", `--wdns=${home}`];
  const argv = [...reset, ...enter, `--setuid=${id}`, `--setgid=${id}`, "--"];
  const stop = () => stopBox(box.id);
  const outside = (path: string) => pathFromOutside(box, path);
  return { box, target: { argv, cwd, home, outside, stop, [Symbol.asyncDispose]: stop } };
}
