import { type ChildProcess, type ChildProcessWithoutNullStreams, type IOType, spawn } from "node:child_process";
import { accessSync, closeSync, constants, openSync, realpathSync, statSync } from "node:fs";
import { inheritedDescriptors } from "./inherited-descriptors.ts";

const SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin";

/** Options of {@link spawnProgram}, which mean what they do for Node's `spawn`. */
export interface SpawnProgramOptions {
  cwd?: string | undefined;
  env?: NodeJS.ProcessEnv | undefined;
  detached?: boolean | undefined;
  /** One entry for each descriptor from 0, and at least three. By default, three pipes. */
  stdio?: readonly (IOType | "ipc")[] | undefined;
}

type Stdio = (IOType | "ipc" | number)[];

/**
 * Node's `spawn`, except that the program gets only the descriptors in `stdio`. With `spawn`, it also inherits
 * high-numbered descriptors that this process was started with, such as the lock of a `flock` script.
 */
export function spawnProgram(
  program: string,
  args: readonly string[],
  options?: SpawnProgramOptions & { stdio?: undefined },
): ChildProcessWithoutNullStreams;
export function spawnProgram(program: string, args: readonly string[], options: SpawnProgramOptions): ChildProcess;
export function spawnProgram(
  program: string,
  args: readonly string[],
  options: SpawnProgramOptions = {},
): ChildProcess {
  const stdio: Stdio = [...(options.stdio ?? (["pipe", "pipe", "pipe"] as const))];
  const inherited = inheritedDescriptors().filter((descriptor) => descriptor >= stdio.length);
  if (inherited.length === 0) return spawn(program, args, { ...options, stdio });

  const wrapped = wrapInClosingShell(inherited, program, args, options);
  if (wrapped) return spawn(...wrapped, { ...options, stdio });

  // Node cannot close a descriptor for its child, but it can put another file in its place.
  const empty = openSync("/dev/null", "r");
  try {
    for (const descriptor of inherited) {
      while (stdio.length < descriptor) stdio.push("ignore");
      stdio.push(empty);
    }
    return spawn(program, args, { ...options, stdio });
  } finally {
    closeSync(empty);
  }
}

/**
 * Like `spawnProgram`, for `execFile`, which has no `stdio` option. Returns the program and arguments to pass to it,
 * wrapped in a shell that closes the descriptors. That needs bash or BusyBox.
 */
export function withoutInheritedDescriptors(
  program: string,
  args: readonly string[],
  options: Pick<SpawnProgramOptions, "cwd" | "env">,
): [program: string, args: readonly string[]] {
  const inherited = inheritedDescriptors();
  return (inherited.length > 0 && wrapInClosingShell(inherited, program, args, options)) || [program, args];
}

/** Wraps a program in a shell that closes `descriptors` first. A missing program is not wrapped, so Node reports ENOENT. */
function wrapInClosingShell(
  descriptors: readonly number[],
  program: string,
  args: readonly string[],
  { cwd, env = process.env }: SpawnProgramOptions,
): [program: string, args: string[]] | undefined {
  const path = findProgram(program, env.PATH ?? SYSTEM_PATH, cwd);
  const shell = path && findClosingShell(env);
  if (!shell) return undefined;
  const script = `exec ${descriptors.map((descriptor) => `${descriptor}<&-`).join(" ")}; exec "$@"`;
  return [shell.path, [...shell.flags, "-c", script, "execenv", path, ...args]];
}

/** A shell that can close a descriptor above 9, which dash and mksh cannot. */
function findClosingShell(variables: NodeJS.ProcessEnv): { path: string; flags: string[] } | undefined {
  const absoluteFolders = (process.env.PATH ?? "").split(":").filter((folder) => folder.startsWith("/"));
  const searchPath = [SYSTEM_PATH, ...absoluteFolders].join(":");
  const bash = findProgram("bash", searchPath);
  // Only POSIX mode keeps bash from running the file that BASH_ENV names.
  if (bash) return { path: bash, flags: variables.BASH_ENV ? ["--norc", "--posix"] : ["--norc"] };
  const sh = findProgram("sh", searchPath);
  return sh && realpathSync(sh).endsWith("/busybox") ? { path: sh, flags: [] } : undefined;
}

function findProgram(name: string, searchPath: string, cwd: string = "."): string | undefined {
  for (const folder of name.includes("/") ? [""] : searchPath.split(":")) {
    try {
      const path = name.includes("/") ? name : `${folder || "."}/${name}`;
      const fromHere = path.startsWith("/") ? path : `${cwd}/${path}`;
      accessSync(fromHere, constants.X_OK);
      if (statSync(fromHere).isFile()) return path;
    } catch {
      // The next folder may have it.
    }
  }
  return undefined;
}
