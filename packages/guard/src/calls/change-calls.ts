import { type FileResult, type FileSystem, unwrap } from "@execenv/core";
import { fileFailure } from "@execenv/core/adapter";
import { admitTemporary } from "../policy/bind.ts";
import type { Route } from "../resolve/trace.ts";
import { type GuardedCall, hasCode, runGuarded, type View } from "./guarded-call.ts";
import { holdSource } from "./source.ts";
import type { Traffic } from "./traffic.ts";
import { createTreeCalls } from "./tree-calls.ts";
import { type Entry, requireMayArrive } from "./trees.ts";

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

/** The file calls that change something. */
export function createChangeCalls(view: View, traffic: Traffic): ChangeCalls {
  const { judge } = view;

  const create = (call: GuardedCall, route: Route, kind: Entry["kind"], act: (path: string) => FileResult<void>) =>
    traffic.create({ path: route.landing, kind }, call.abortSignal, async () => unwrap(await act(route.operand)));

  const writer =
    (action: string, method: "writeFile" | "appendFile"): FileSystem["writeFile"] =>
    (path, content, abortSignal) =>
      runGuarded(view, { action, path, abortSignal }, async (call) =>
        create(call, await call.permit("write", "always"), "file", (at) =>
          call.files[method](at, content, abortSignal),
        ),
      );

  const temporary = (action: string, abortSignal: AbortSignal | undefined, make: () => FileResult<string>) =>
    runGuarded(view, { action, path: ".", abortSignal }, async (call) => {
      judge.requireWritable(call.path);
      const path = unwrap(await make());
      await admitTemporary(judge.env, call.book, path);
      return path;
    });

  return {
    ...createTreeCalls(view, traffic),
    writeFile: writer("write", "writeFile"),
    appendFile: writer("append to", "appendFile"),

    async writeStream(path, source, options) {
      const release = holdSource(source);
      let isHandedOn = false;
      const result = await runGuarded(
        view,
        { action: "write", path, abortSignal: options?.abortSignal },
        async (call) =>
          create(call, await call.permit("write", options?.exclusive ? "never" : "always"), "file", (at) => {
            isHandedOn = true;
            return call.files.writeStream(at, source, options);
          }),
      );
      if (!isHandedOn) release();
      return result;
    },

    setMode: (path, mode, abortSignal) =>
      runGuarded(view, { action: "set the mode of", path, abortSignal }, async (call) =>
        unwrap(await call.files.setMode((await call.permit("write", "always")).operand, mode, abortSignal)),
      ),

    // The target is not judged: a link grants nothing, as it is judged whenever it is followed.
    createSymlink: (target, path, abortSignal) =>
      runGuarded(view, { action: "create the link", path, abortSignal }, async (call) => {
        const route = await call.permit("write", "never");
        requireMayArrive(call.book, route, [{ path: route.landing, kind: "symlink" }], route.landing);
        return create(call, route, "symlink", (at) => call.files.createSymlink(target, at, abortSignal));
      }),

    createDir: (path, options) =>
      runGuarded(view, { action: "create the folder", path, abortSignal: options?.abortSignal }, async (call) => {
        const route = await call.permit("write", "never");
        try {
          await create(call, route, "directory", (at) => call.files.createDir(at, options));
        } catch (thrown) {
          if (view.refuseLinks || !hasCode(thrown, "path_changed", "already_exists")) throw thrown;
          await acceptLinkToFolder(call, options?.recursive ?? true, thrown);
        }
      }),

    createTempDir: (prefix, abortSignal) =>
      temporary("create a temporary folder for", abortSignal, () => judge.env.createTempDir(prefix, abortSignal)),
    createTempFile: (options) =>
      temporary("create a temporary file for", options?.abortSignal, () => judge.env.createTempFile(options)),
  };
}

/** A recursive `createDir` takes a link to a folder for the folder. Any other link is in the way. */
async function acceptLinkToFolder(call: GuardedCall, recursive: boolean, failure: unknown): Promise<void> {
  if (!recursive && hasCode(failure, "already_exists")) throw failure;
  const route = await call.permit("read", "always").catch((thrown: unknown) => {
    throw hasCode(thrown, "symlink_loop", "not_found", "not_directory") ? fileFailure("already_exists") : thrown;
  });
  if (!route.endsInLink) throw failure;
  const found = await call.files.fileInfo(route.landing, call.abortSignal);
  if (!found.ok && !hasCode(found.error, "not_found", "not_directory")) throw found.error;
  if (!(recursive && found.ok && found.value.kind === "directory")) throw fileFailure("already_exists");
}
