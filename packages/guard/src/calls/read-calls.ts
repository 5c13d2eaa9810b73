import { type FileResult, type FileSystem, type LinkProbe, unwrap, walkSymlinkChain } from "@execenv/core";
import { type ChangeCalls, hasCode, restateFileError } from "@execenv/core/internal";
import { paths } from "../paths.ts";
import type { DryRun } from "./arguments.ts";
import { type FollowLastLink, type GuardContext, type GuardedCall, runGuarded } from "./guarded-call.ts";
import { visibleEntries, walkVisible } from "./listing.ts";

/** Creates the guarded file calls that only read. */
export function createReadCalls(context: GuardContext): Omit<FileSystem, keyof ChangeCalls> {
  const call =
    <T>(action: string, work: (call: GuardedCall) => Promise<T>) =>
    (path: string, abortSignal?: AbortSignal) =>
      runGuarded(context, { action, path, abortSignal }, work);

  const simpleRead = <T>(
    action: string,
    followLink: FollowLastLink,
    act: (files: FileSystem, path: string, abortSignal: AbortSignal | undefined) => FileResult<T>,
  ) =>
    call(action, async (each) =>
      unwrap(await act(each.files, (await each.permit("read", followLink)).callPath, each.abortSignal)),
    );

  return {
    absolutePath: (path, abortSignal) => context.enforcer.env.absolutePath(path, abortSignal),
    readTextFile: simpleRead("read", "always", (files, path, signal) => files.readTextFile(path, signal)),
    readBinaryFile: simpleRead("read", "always", (files, path, signal) => files.readBinaryFile(path, signal)),
    openBound: simpleRead("open", "always", (files, path, signal) => files.openBound(path, signal)),
    readLink: simpleRead("read the link", "slash", (files, path, signal) => files.readLink(path, signal)),

    readStream(path, options) {
      const dryRun: DryRun = (files) => files.readStream(path, options);
      return runGuarded(context, { action: "read", path, abortSignal: options?.abortSignal, dryRun }, async (each) => {
        const { callPath } = await each.permit("read", "always");
        const stream = unwrap(await each.files.readStream(callPath, options));
        return callPath === each.path ? stream : withErrorPath(stream, each.path);
      });
    },

    fileInfo: call("examine", async (each) => {
      const { callPath } = await each.permit("read", "slash");
      const info = unwrap(await each.files.fileInfo(callPath, each.abortSignal));
      return callPath === each.path ? info : { ...info, path: each.path, name: paths.name(each.path) };
    }),

    exists: call("examine", async (each) => {
      try {
        return unwrap(await each.files.exists((await each.permit("read", "slash")).callPath, each.abortSignal));
      } catch (thrown) {
        if (hasCode(thrown, "not_found", "not_directory")) return false;
        throw thrown;
      }
    }),

    listDir: call("list", async (each) => {
      const resolved = await each.permit("read", "always");
      return visibleEntries(each, resolved, unwrap(await each.files.listDir(resolved.callPath, each.abortSignal)));
    }),

    walk(path, options) {
      const dryRun: DryRun = (files) => files.walk(path, options);
      return runGuarded(context, { action: "walk", path, abortSignal: options?.abortSignal, dryRun }, async (each) =>
        walkVisible(each, await each.permit("read", "slash"), options),
      );
    },

    canonicalPath: call("resolve", async (each) =>
      unwrap(await each.files.canonicalPath((await each.permit("pass", "always")).callPath, each.abortSignal)),
    ),

    // Each link is read through the guard, because the inner env's own call would follow links outside the roots.
    canonicalChain: call("follow", async (each) =>
      context.refuseLinks
        ? unwrap(await each.files.canonicalChain((await each.permit("pass", "always")).callPath, each.abortSignal))
        : walkSymlinkChain(each.path, (hop) => probeLink(each, hop)),
    ),
  };
}

async function probeLink(call: GuardedCall, path: string): Promise<LinkProbe> {
  try {
    const { callPath } = await call.permit("pass", "never", path);
    return { target: unwrap(await call.files.readLink(callPath, call.abortSignal)) };
  } catch (thrown) {
    if (hasCode(thrown, "not_found", "not_directory", "invalid")) return "end";
    if (hasCode(thrown, "permission_denied", "symlink_loop", "name_too_long")) return "unreadable";
    throw thrown;
  }
}

/** The same stream, whose error names `path` in place of the resolved path. */
function withErrorPath(stream: ReadableStream<Uint8Array>, path: string): ReadableStream<Uint8Array> {
  const reader = stream.getReader();
  return new ReadableStream(
    {
      start(controller) {
        reader.closed.catch((thrown: unknown) => controller.error(restateFileError(thrown, "read", path)));
      },
      async pull(controller) {
        const next = await reader.read().catch(() => undefined);
        if (next?.done) controller.close();
        else if (next) controller.enqueue(next.value);
      },
      cancel: (reason) => reader.cancel(reason),
    },
    { highWaterMark: 0 },
  );
}
