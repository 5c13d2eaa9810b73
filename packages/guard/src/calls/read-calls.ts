import { type FileResult, type FileSystem, type LinkProbe, unwrap, walkSymlinkChain } from "@execenv/core";
import type { ChangeCalls } from "@execenv/core/internal";
import type { Rehearsal } from "./arguments.ts";
import { type Following, type GuardedCall, hasCode, respell, runGuarded, type View } from "./guarded-call.ts";
import { visibleEntries, walkVisible } from "./listing.ts";

/** The file calls that change nothing. */
export function createReadCalls(view: View): Omit<FileSystem, keyof ChangeCalls> {
  const call =
    <T>(action: string, work: (call: GuardedCall) => Promise<T>) =>
    (path: string, abortSignal?: AbortSignal) =>
      runGuarded(view, { action, path, abortSignal }, work);

  const plain = <T>(
    action: string,
    following: Following,
    act: (files: FileSystem, path: string, abortSignal: AbortSignal | undefined) => FileResult<T>,
  ) =>
    call(action, async (each) =>
      unwrap(await act(each.files, (await each.permit("read", following)).operand, each.abortSignal)),
    );

  return {
    absolutePath: (path, abortSignal) => view.judge.env.absolutePath(path, abortSignal),
    readTextFile: plain("read", "always", (files, path, signal) => files.readTextFile(path, signal)),
    readBinaryFile: plain("read", "always", (files, path, signal) => files.readBinaryFile(path, signal)),
    openBound: plain("open", "always", (files, path, signal) => files.openBound(path, signal)),
    readLink: plain("read the link", "slash", (files, path, signal) => files.readLink(path, signal)),

    readStream(path, options) {
      const rehearse: Rehearsal = (files) => files.readStream(path, options);
      return runGuarded(view, { action: "read", path, abortSignal: options?.abortSignal, rehearse }, async (each) => {
        const { operand } = await each.permit("read", "always");
        const stream = unwrap(await each.files.readStream(operand, options));
        return operand === each.path ? stream : respellFailure(stream, each.path);
      });
    },

    fileInfo: call("examine", async (each) => {
      const { operand } = await each.permit("read", "slash");
      const info = unwrap(await each.files.fileInfo(operand, each.abortSignal));
      return operand === each.path ? info : { ...info, path: each.path, name: each.rules.name(each.path) };
    }),

    exists: call("examine", async (each) => {
      try {
        return unwrap(await each.files.exists((await each.permit("read", "slash")).operand, each.abortSignal));
      } catch (thrown) {
        if (hasCode(thrown, "not_found", "not_directory")) return false;
        throw thrown;
      }
    }),

    listDir: call("list", async (each) => {
      const route = await each.permit("read", "always");
      return visibleEntries(each, route, unwrap(await each.files.listDir(route.operand, each.abortSignal)));
    }),

    walk(path, options) {
      const rehearse: Rehearsal = (files) => files.walk(path, options);
      return runGuarded(view, { action: "walk", path, abortSignal: options?.abortSignal, rehearse }, async (each) =>
        walkVisible(each, await each.permit("read", "slash"), options),
      );
    },

    canonicalPath: call("resolve", async (each) =>
      unwrap(await each.files.canonicalPath((await each.permit("pass", "always")).operand, each.abortSignal)),
    ),

    // Link by link, since the target's own chain would go on reading links outside.
    canonicalChain: call("follow", async (each) =>
      view.refuseLinks
        ? unwrap(await each.files.canonicalChain((await each.permit("pass", "always")).operand, each.abortSignal))
        : walkSymlinkChain(each.path, (hop) => probeLink(each, hop), each.rules.style),
    ),
  };
}

async function probeLink(call: GuardedCall, path: string): Promise<LinkProbe> {
  try {
    const { operand } = await call.permit("pass", "never", path);
    return { target: unwrap(await call.files.readLink(operand, call.abortSignal)) };
  } catch (thrown) {
    if (hasCode(thrown, "not_found", "not_directory", "invalid")) return "end";
    if (hasCode(thrown, "permission_denied", "symlink_loop", "name_too_long")) return "unreadable";
    throw thrown;
  }
}

function respellFailure(stream: ReadableStream<Uint8Array>, path: string): ReadableStream<Uint8Array> {
  const reader = stream.getReader();
  return new ReadableStream(
    {
      start(controller) {
        reader.closed.catch((thrown: unknown) => controller.error(respell(thrown, { action: "read", path })));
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
