import { failedCommand } from "./commands/exec-stream.ts";
import type { ExecutionEnv } from "./contract/execution-env.ts";
import type { FileSystem } from "./contract/file-system.ts";
import type { Shell } from "./contract/shell.ts";
import { toExecutionError, toRemoteError } from "./convert-errors.ts";
import { toFileError } from "./files/failures.ts";
import { err } from "./result.ts";

type Refusal = (thrown: unknown, args: readonly unknown[]) => unknown;
type Methods = keyof FileSystem | keyof Shell | "withoutSymlinks" | "forwardPort" | "connect" | "suspend";

const refuseFile: Refusal = (thrown, [path]) => Promise.resolve(err(toFileError(thrown, "use", path)));
const refuseTemp: Refusal = (thrown) => refuseFile(thrown, ["a temporary path"]);
const refuseCommand: Refusal = (thrown) => Promise.resolve(err(toExecutionError(thrown)));
const refuseEnv: Refusal = (thrown) => Promise.resolve(err(toRemoteError(thrown)));

const FILE_REFUSALS: Record<keyof FileSystem, Refusal> = {
  absolutePath: refuseFile,
  readTextFile: refuseFile,
  readBinaryFile: refuseFile,
  readStream: refuseFile,
  writeFile: refuseFile,
  writeStream: refuseFile,
  appendFile: refuseFile,
  renameFile: refuseFile,
  setMode: refuseFile,
  createSymlink: (thrown, [, path]) => refuseFile(thrown, [path]),
  fileInfo: refuseFile,
  listDir: refuseFile,
  walk: refuseFile,
  exists: refuseFile,
  readLink: refuseFile,
  canonicalPath: refuseFile,
  canonicalChain: refuseFile,
  openBound: refuseFile,
  createDir: refuseFile,
  remove: refuseFile,
  createTempDir: refuseTemp,
  createTempFile: refuseTemp,
};

const REFUSALS: Record<Methods, Refusal> = {
  ...FILE_REFUSALS,
  exec: refuseCommand,
  execStream: failedCommand,
  startBackground: refuseCommand,
  pollBackground: refuseCommand,
  listBackground: refuseCommand,
  killBackground: refuseCommand,
  killBackgroundNow: () => "no_pgid",
  disposeBackgroundShells: () => Promise.resolve(),
  withoutSymlinks: (thrown) => refusing(Object.keys(FILE_REFUSALS) as (keyof FileSystem)[], () => thrown),
  forwardPort: refuseEnv,
  connect: refuseEnv,
  suspend: refuseEnv,
};

/** How the method `name` answers with an error. One that a later version added is taken to answer a `Result`. */
export function refuse(name: string, thrown: unknown, args: readonly unknown[]): unknown {
  return (Object.hasOwn(REFUSALS, name) ? REFUSALS[name as Methods] : refuseEnv)(thrown, args);
}

/** These methods, each answering with an error in its own shape. */
function refusing<Name extends Methods>(names: readonly Name[], error: () => unknown): Pick<ExecutionEnv, Name> {
  const methods = names.map((name) => [name, (...args: unknown[]) => refuse(name, error(), args)]);
  return Object.fromEntries(methods) as Pick<ExecutionEnv, Name>;
}
