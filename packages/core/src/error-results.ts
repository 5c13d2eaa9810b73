import { failedCommand } from "./commands/exec-stream.ts";
import type { ExecutionEnv } from "./contract/execution-env.ts";
import type { FileSystem } from "./contract/file-system.ts";
import type { Shell } from "./contract/shell.ts";
import { toExecutionError, toRemoteError } from "./convert-errors.ts";
import { toFileError } from "./files/failures.ts";
import { err } from "./result.ts";

type ErrorResult = (thrown: unknown, args: readonly unknown[]) => unknown;
type Methods = keyof FileSystem | keyof Shell | "withoutSymlinks" | "forwardPort" | "connect" | "suspend";

const fileError: ErrorResult = (thrown, [path]) => Promise.resolve(err(toFileError(thrown, "use", path)));
const tempError: ErrorResult = (thrown) => fileError(thrown, ["a temporary path"]);
const commandError: ErrorResult = (thrown) => Promise.resolve(err(toExecutionError(thrown)));
const envError: ErrorResult = (thrown) => Promise.resolve(err(toRemoteError(thrown)));

const FILE_METHODS: Record<keyof FileSystem, ErrorResult> = {
  absolutePath: fileError,
  readTextFile: fileError,
  readBinaryFile: fileError,
  readStream: fileError,
  writeFile: fileError,
  writeStream: fileError,
  appendFile: fileError,
  renameFile: fileError,
  setMode: fileError,
  createSymlink: (thrown, [, path]) => fileError(thrown, [path]),
  fileInfo: fileError,
  listDir: fileError,
  walk: fileError,
  exists: fileError,
  readLink: fileError,
  canonicalPath: fileError,
  canonicalChain: fileError,
  openBound: fileError,
  createDir: fileError,
  remove: fileError,
  createTempDir: tempError,
  createTempFile: tempError,
};

const ALL_METHODS: Record<Methods, ErrorResult> = {
  ...FILE_METHODS,
  exec: commandError,
  execStream: failedCommand,
  startBackground: commandError,
  pollBackground: commandError,
  listBackground: commandError,
  killBackground: commandError,
  killBackgroundNow: () => "no_pgid",
  disposeBackgroundShells: () => Promise.resolve(),
  withoutSymlinks: (thrown) => failingMethods(Object.keys(FILE_METHODS) as (keyof FileSystem)[], () => thrown),
  forwardPort: envError,
  connect: envError,
  suspend: envError,
};

/** What the env's method `name` returns when it fails. A method from a later release is assumed to return a `Result`. */
export function errorResult(name: string, thrown: unknown, args: readonly unknown[]): unknown {
  return (Object.hasOwn(ALL_METHODS, name) ? ALL_METHODS[name as Methods] : envError)(thrown, args);
}

/** An object with these methods, each of which fails with the error. */
function failingMethods<Name extends Methods>(names: readonly Name[], error: () => unknown): Pick<ExecutionEnv, Name> {
  const methods = names.map((name) => [name, (...args: unknown[]) => errorResult(name, error(), args)]);
  return Object.fromEntries(methods) as Pick<ExecutionEnv, Name>;
}
