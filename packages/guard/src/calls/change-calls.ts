import { type FileResult, type FileSystem, unwrap } from "@execenv/core";
import { byteSource, Source, show } from "@execenv/core/adapter";
import type { ChangeCalls } from "@execenv/core/internal";
import { addTemporaryRoot } from "../policy/resolve-policy.ts";
import type { DryRun } from "./arguments.ts";
import { createDir, createEntry, permitFile } from "./creating.ts";
import { requireMayCreate } from "./folder-checks.ts";
import { type GuardContext, runGuarded } from "./guarded-call.ts";
import { remove, rename } from "./rename-and-remove.ts";

const OWNER_MAY_ENTER = 0o100;

/** Creates the guarded file calls that modify files. */
export function createChangeCalls(context: GuardContext): ChangeCalls {
  const { enforcer } = context;

  const writer =
    (action: string, method: "writeFile" | "appendFile"): FileSystem["writeFile"] =>
    (path, content, abortSignal) => {
      const dryRun: DryRun = (files) => files[method](path, content);
      return runGuarded(context, { action, path, abortSignal, dryRun }, async (call) => {
        const resolved = await permitFile(call, "always");
        return createEntry(call, resolved, "file", (at) => call.files[method](at, content, abortSignal));
      });
    };

  const temporary = (
    action: string,
    abortSignal: AbortSignal | undefined,
    make: (files: FileSystem) => FileResult<string>,
  ): FileResult<string> =>
    runGuarded(context, { action, path: ".", abortSignal, dryRun: make }, async (call) => {
      enforcer.requireWritable(call.path);
      const path = unwrap(await make(enforcer.env));
      await addTemporaryRoot(enforcer.env, call.policy, path).catch(async (thrown: unknown) => {
        await enforcer.env.remove(path);
        throw thrown;
      });
      return path;
    });

  return {
    writeFile: writer("write", "writeFile"),
    appendFile: writer("append to", "appendFile"),

    async writeStream(path, source, options) {
      // If the write is denied, the inner env never gets the source, so it must be closed here.
      let unusedSource: Source | undefined = new Source(source, undefined);
      const dryRun: DryRun = (files) => files.writeStream(path, sourceForValidation(source), options);
      const request = { action: "write", path, abortSignal: options?.abortSignal, dryRun };
      const result = await runGuarded(context, request, async (call) =>
        createEntry(call, await permitFile(call, options?.exclusive ? "never" : "always"), "file", (at) => {
          unusedSource = undefined;
          return call.files.writeStream(at, source, options);
        }),
      );
      unusedSource?.release();
      return result;
    },

    setMode(path, mode, abortSignal) {
      const dryRun: DryRun = (files) => files.setMode(path, mode);
      return runGuarded(context, { action: "set the mode of", path, abortSignal, dryRun }, async (call) => {
        const { landing, callPath } = await call.permit("write", "always");
        if ((mode & OWNER_MAY_ENTER) === 0) call.policy.requireNotRuleFolder(landing);
        unwrap(await call.files.setMode(callPath, mode, abortSignal));
      });
    },

    // The link's target is not checked here. A link grants nothing, because each later use of it is checked.
    createSymlink(target, path, abortSignal) {
      const dryRun: DryRun = (files) => files.createSymlink(target, path);
      return runGuarded(context, { action: "create the link", path, abortSignal, dryRun }, async (call) => {
        const resolved = await call.permit("write", "never");
        requireMayCreate(call.policy, resolved, [{ path: resolved.landing, kind: "symlink" }], resolved.landing);
        return createEntry(call, resolved, "symlink", (at) => call.files.createSymlink(target, at, abortSignal));
      });
    },

    createDir(path, options) {
      const dryRun: DryRun = (files) => files.createDir(path, options);
      const request = { action: "create the folder", path, abortSignal: options?.abortSignal, dryRun };
      return runGuarded(context, request, (call) => createDir(call, options));
    },

    renameFile(path, to, abortSignal) {
      const dryRun: DryRun = (files) => files.renameFile(path, to);
      const request = { action: "rename", path, after: ` to ${show(to)}`, abortSignal, dryRun };
      return runGuarded(context, request, (call) => rename(call, to));
    },

    remove(path, options) {
      const dryRun: DryRun = (files) => files.remove(path, options);
      const request = { action: "remove", path, abortSignal: options?.abortSignal, dryRun };
      return runGuarded(context, request, (call) => remove(call, options));
    },

    createTempDir: (prefix, abortSignal) =>
      temporary("create a temporary folder for", abortSignal, (files) => files.createTempDir(prefix, abortSignal)),
    createTempFile: (options) =>
      temporary("create a temporary file for", options?.abortSignal, (files) => files.createTempFile(options)),
  };
}

/** Validation would consume the real source, so a valid one is replaced by an empty one. An invalid one is kept. */
function sourceForValidation(source: AsyncIterable<Uint8Array>): AsyncIterable<Uint8Array> {
  return byteSource(source) === undefined ? (async function* () {})() : source;
}
