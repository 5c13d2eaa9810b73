import { isAbsolute, normalize } from "node:path";
import { shellScript } from "../folders.ts";
import { requireProgram } from "../system/machine.ts";
import { type BoxHandle, handleFor, startBox } from "./box.ts";
import { joinCgroupsArgv } from "./cgroups.ts";
import { layOutBox, USER } from "./root-tree.ts";
import { programsOf, type Userland } from "./userlands.ts";

/** The programs and file systems of a private target. */
export interface TargetOptions {
  userland: Userland;
  /** Programs to leave out. With BusyBox only `sh` can be, because its shell has the other tools built in. */
  without?: readonly string[];
  /** Programs to add, from the lab's packages or else from this machine. */
  with?: readonly string[];
  /** Mount options by absolute path, such as `{ "/workspace": "size=1m,noexec" }`. All may write to a tmpfs by default. */
  tmpfs?: Readonly<Record<string, string>>;
  /** Leaves only `tmpfs` and `/dev/shm` writable. */
  readOnlyRoot?: boolean;
}

/** A running target, for `createCommandEnv({ argv, cwd })`. */
export interface Target extends BoxHandle {
  /** An argv prefix that runs a command in the target, as a user who is not root. */
  argv: string[];
  cwd: string;
  home: string;
}

/** Starts a private target. It ends with this process at the latest. */
export async function startTarget(options: TargetOptions): Promise<Target> {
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
  // The environment is cleared twice: so that bash does not read the caller's variables, and so that the target does
  // not get the ones that bash adds.
  const closeDescriptors = [requireProgram("bash"), shellScript("close-descriptors")];
  const reset = [...clear, ...closeDescriptors, ...joinCgroupsArgv(box.id.folder), ...clear, ...variables];
  // If the pid has been reused by a process of this machine, nsenter fails and runs nothing, because this home folder
  // exists only in a box.
  const enter = [requireProgram("nsenter"), `--target=${box.id.init.pid}`, "--mount", "--pid", `--wdns=${home}`];
  const argv = [...reset, ...enter, `--setuid=${id}`, `--setgid=${id}`, "--"];
  return { argv, cwd, home, ...handleFor(box) };
}
