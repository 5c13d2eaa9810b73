import { type FileResult, type FileSystem, unwrap } from "@execenv/core";
import { byteSource, Source, show } from "@execenv/core/adapter";
import { type ChangeCalls } from "@execenv/core/internal";
import { admitTemporary } from "../policy/bind.ts";
import type { Rehearsal } from "./arguments.ts";
import { createDir, createEntry, permitFile } from "./creating.ts";
import { runGuarded, type View } from "./guarded-call.ts";
import { remove, rename } from "./tree-calls.ts";
import { requireMayArrive } from "./trees.ts";

const OWNER_MAY_ENTER = 0o100;

/** The file calls that change something. */
export function createChangeCalls(view: View): ChangeCalls {
  const { judge } = view;

  const writer =
    (action: string, method: "writeFile" | "appendFile"): FileSystem["writeFile"] =>
    (path, content, abortSignal) => {
      const rehearse: Rehearsal = (files) => files[method](path, content);
      return runGuarded(view, { action, path, abortSignal, rehearse }, async (call) => {
        const route = await permitFile(call, "always");
        return createEntry(call, route, "file", (at) => call.files[method](at, content, abortSignal));
      });
    };

  const temporary = (
    action: string,
    abortSignal: AbortSignal | undefined,
    make: (files: FileSystem) => FileResult<string>,
  ): FileResult<string> =>
    runGuarded(view, { action, path: ".", abortSignal, rehearse: make }, async (call) => {
      judge.requireWritable(call.path);
      const path = unwrap(await make(judge.env));
      await admitTemporary(judge.env, call.book, path).catch(async (thrown: unknown) => {
        await judge.env.remove(path);
        throw thrown;
      });
      return path;
    });

  return {
    writeFile: writer("write", "writeFile"),
    appendFile: writer("append to", "appendFile"),

    async writeStream(path, source, options) {
      // Until the write has it, the source is ours to look after and to release.
      let held: Source | undefined = new Source(source, undefined);
      const rehearse: Rehearsal = (files) => files.writeStream(path, standInFor(source), options);
      const request = { action: "write", path, abortSignal: options?.abortSignal, rehearse };
      const result = await runGuarded(view, request, async (call) =>
        createEntry(call, await permitFile(call, options?.exclusive ? "never" : "always"), "file", (at) => {
          held = undefined;
          return call.files.writeStream(at, source, options);
        }),
      );
      held?.release();
      return result;
    },

    setMode(path, mode, abortSignal) {
      const rehearse: Rehearsal = (files) => files.setMode(path, mode);
      return runGuarded(view, { action: "set the mode of", path, abortSignal, rehearse }, async (call) => {
        const { landing, operand } = await call.permit("write", "always");
        if ((mode & OWNER_MAY_ENTER) === 0) call.book.requireMayClose(landing);
        unwrap(await call.files.setMode(operand, mode, abortSignal));
      });
    },

    // The target is not judged: a link grants nothing, as it is judged whenever it is followed.
    createSymlink(target, path, abortSignal) {
      const rehearse: Rehearsal = (files) => files.createSymlink(target, path);
      return runGuarded(view, { action: "create the link", path, abortSignal, rehearse }, async (call) => {
        const route = await call.permit("write", "never");
        requireMayArrive(call.book, route, [{ path: route.landing, kind: "symlink" }], route.landing);
        return createEntry(call, route, "symlink", (at) => call.files.createSymlink(target, at, abortSignal));
      });
    },

    createDir(path, options) {
      const rehearse: Rehearsal = (files) => files.createDir(path, options);
      const request = { action: "create the folder", path, abortSignal: options?.abortSignal, rehearse };
      return runGuarded(view, request, (call) => createDir(call, options));
    },

    renameFile(path, to, abortSignal) {
      const rehearse: Rehearsal = (files) => files.renameFile(path, to);
      const request = { action: "rename", path, after: ` to ${show(to)}`, abortSignal, rehearse };
      return runGuarded(view, request, (call) => rename(call, to));
    },

    remove(path, options) {
      const rehearse: Rehearsal = (files) => files.remove(path, options);
      const request = { action: "remove", path, abortSignal: options?.abortSignal, rehearse };
      return runGuarded(view, request, (call) => remove(call, options));
    },

    createTempDir: (prefix, abortSignal) =>
      temporary("create a temporary folder for", abortSignal, (files) => files.createTempDir(prefix, abortSignal)),
    createTempFile: (options) =>
      temporary("create a temporary file for", options?.abortSignal, (files) => files.createTempFile(options)),
  };
}

/** What a check of the arguments may use up in place of the source: an empty one, or the same bad value. */
function standInFor(source: AsyncIterable<Uint8Array>): AsyncIterable<Uint8Array> {
  return byteSource(source) === undefined ? (async function* () {})() : source;
}
