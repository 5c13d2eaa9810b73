import { randomBytes } from "node:crypto";
import type { FileSystem } from "../contract/file-system.ts";
import type { FileResult } from "../contract/results.ts";
import { checkArgument, invalid } from "../options/check.ts";
import { expecting, refine } from "../options/rule.ts";
import { rules } from "../options/rules.ts";
import { anchorPath } from "../paths/anchor.ts";
import type { PathRules } from "../paths/rules.ts";
import { show } from "../show.ts";
import { fileErrorCode } from "./failures.ts";
import { type FileAccess, type FileCall, type FileScope, runFileCall } from "./file-call.ts";
import { byteSource, Source, withTimeoutAtDestroy } from "./streams.ts";

/** The file calls that modify files. */
export type ChangeCalls = Pick<
  FileSystem,
  | "writeFile"
  | "writeStream"
  | "appendFile"
  | "renameFile"
  | "setMode"
  | "createSymlink"
  | "createDir"
  | "remove"
  | "createTempDir"
  | "createTempFile"
>;

const modeRule = expecting("a mode from 0 to 0o7777", (value) => rules.integer(0, 0o7777)(value) === undefined);
const namePart = refine(rules.string, (text) => (text.includes("/") ? "must not contain a slash" : undefined));
const tempFileRules = { prefix: namePart, suffix: namePart };

/** Creates the file calls that modify files. */
export function createChangeCalls(access: FileAccess): ChangeCalls {
  const change = <T>(call: FileCall, work: (scope: FileScope) => Promise<T>): FileResult<T> =>
    runFileCall(access, { ...call, changes: true }, work);

  const writer =
    (action: string, append: boolean): FileSystem["writeFile"] =>
    (path, content, abortSignal) =>
      change(
        { action, path, abortSignal, check: () => checkArgument("content", content, rules.content) },
        ({ files, path }) => {
          const bytes = typeof content === "string" ? Buffer.from(content) : content;
          return files.write(path, bytes, { append, exclusive: false, mode: undefined }, abortSignal);
        },
      );

  return {
    writeFile: writer("write", false),
    appendFile: writer("append to", true),

    async writeStream(path, source, options) {
      let checkedSource: Source | undefined;
      const check = (): void => {
        checkArgument("source", source, byteSource);
        checkedSource = new Source(source, options?.abortSignal);
      };
      const result = await change(
        { action: "write", path, check, options: [options, { mode: modeRule, exclusive: rules.boolean }] },
        ({ files, path, abortSignal }) =>
          files.write(
            path,
            checkedSource ? withTimeoutAtDestroy(checkedSource, access.lifeCycle.destroySignal) : source,
            { append: false, exclusive: options?.exclusive ?? false, mode: options?.mode },
            abortSignal,
          ),
      );
      if (!result.ok) checkedSource?.release();
      return result;
    },

    renameFile(from, to, abortSignal) {
      const check = (): void => checkArgument("new path", to, rules.path);
      return change(
        { action: "rename", after: () => ` to ${show(to)}`, path: from, abortSignal, check },
        ({ files, path, connection }) =>
          files.rename(ownName(path, connection.rules), ownName(anchorPath(to, connection), connection.rules)),
      );
    },

    setMode: (path, mode, abortSignal) =>
      change(
        { action: "set the mode of", path, abortSignal, check: () => checkArgument("mode", mode, modeRule) },
        ({ files, path }) => files.setMode(path, mode),
      ),

    createSymlink: (target, path, abortSignal) =>
      change(
        { action: "create the link", path, abortSignal, check: () => checkArgument("target", target, rules.path) },
        ({ files, path }) => files.createSymlink(target, path),
      ),

    createDir: (path, options) =>
      change(
        { action: "create the folder", path, options: [options, { recursive: rules.boolean }] },
        ({ files, path }) => files.createDir(path, options?.recursive ?? true),
      ),

    remove: (path, options) =>
      change(
        { action: "remove", path, options: [options, { recursive: rules.boolean, force: rules.boolean }] },
        ({ files, path, connection }) =>
          files.remove(ownName(path, connection.rules), options?.recursive ?? false).catch((thrown: unknown) => {
            if (!(options?.force && fileErrorCode(thrown) === "not_found")) throw thrown;
          }),
      ),

    createTempDir(prefix = "tmp-", abortSignal?: AbortSignal) {
      const check = (): void => checkArgument("prefix", prefix, namePart);
      return change({ action: "create a temporary folder for", path: ".", abortSignal, check }, ({ files }) =>
        files.createTemp(uniqueName(prefix, ""), "directory"),
      );
    },

    createTempFile: (options) =>
      change({ action: "create a temporary file for", path: ".", options: [options, tempFileRules] }, ({ files }) =>
        files.createTemp(uniqueName(options?.prefix ?? "tmp-", options?.suffix ?? ""), "file"),
      ),
  };
}

/**
 * Returns `path`, or throws `invalid` if it is a root or ends in `.` or `..`. Kernels and tools disagree on what it
 * means to remove or rename such a path.
 */
export function ownName(path: string, rules: PathRules): string {
  if (!["", ".", ".."].includes(rules.name(path))) return path;
  throw invalid(`${show(path)} is the root, or ends in "." or "..". Name the folder itself.`);
}

function uniqueName(prefix: string, suffix: string): string {
  return prefix + randomBytes(6).toString("hex") + suffix;
}
