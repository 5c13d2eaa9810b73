import { unwrap, type WalkResult } from "@execenv/core";
import { failure } from "@execenv/core/adapter";
import { chunksOf, sendExactly, sendValue } from "../protocol/values.ts";
import type { HandlerContext, Handlers } from "./handler.ts";

const ENTRIES_PER_VALUE = 500;

export const fileHandlers: Handlers<"file" | "bound"> = {
  "file.read": async ({ path, limit }, context) =>
    sendContent(await context.files.read(path, limit, context.abortSignal), context),

  async "file.stream"({ path, start, length }, { call, files, abortSignal }) {
    const chunks = await files.readStream(path, { start, length }, abortSignal);
    try {
      await sendValue(call, null);
      for (let next = await chunks.next(); !next.done; next = await chunks.next()) {
        await call.send("bytes", next.value);
        abortSignal.throwIfAborted();
      }
    } finally {
      await chunks.return?.();
    }
  },

  "file.write": ({ path, append, exclusive, mode }, { call, files, abortSignal }) =>
    files.write(path, chunksOf(call), { append, exclusive, mode }, abortSignal),
  "file.rename": ({ path, to }, { files }) => files.rename(path, to),
  "file.setMode": ({ path, mode }, { files }) => files.setMode(path, mode),
  "file.symlink": ({ path, target }, { files }) => files.createSymlink(target, path),
  "file.createDir": ({ path, recursive }, { files }) => files.createDir(path, recursive),
  "file.remove": ({ path, recursive }, { files }) => files.remove(path, recursive),
  "file.createTemp": ({ name, kind }, { backend }) => backend.files.createTemp(name, kind),
  "file.info": ({ path }, { files, abortSignal }) => files.info(path, abortSignal),
  "file.readLink": ({ path }, { files, abortSignal }) => files.readLink(path, abortSignal),
  "file.resolve": ({ path }, { backend, abortSignal }) => backend.files.canonicalPath(path, abortSignal),
  "file.chain": async ({ path }, { servedEnv, abortSignal }) =>
    unwrap(await servedEnv.host.canonicalChain(path, abortSignal)),

  "file.list": async ({ path }, context) =>
    sendListing({ entries: await context.files.list(path, context.abortSignal), complete: true }, context),

  async "file.walk"({ path, maxDepth = Infinity, maxEntries = Infinity, skipDirs }, context) {
    await sendListing(await context.files.walk(path, { maxDepth, maxEntries, skipDirs }, context.abortSignal), context);
  },

  async "bound.open"({ id, path }, { servedEnv, files, abortSignal }) {
    const file = await files.open(path, abortSignal);
    if (abortSignal.aborted) await file.close();
    abortSignal.throwIfAborted();
    servedEnv.boundFiles.set(id, file);
    return file.info;
  },

  async "bound.read"({ id, start, length, limit }, context) {
    const file = context.servedEnv.boundFiles.get(id);
    if (!file)
      throw failure("transport_lost", "The device no longer holds the file. Open it again.", { retryable: false });
    await sendContent(await file.read({ start, length }, limit, context.abortSignal), context);
  },

  async "bound.close"({ id }, { servedEnv }) {
    const file = servedEnv.boundFiles.get(id);
    servedEnv.boundFiles.delete(id);
    await file?.close();
  },
};

async function sendContent(bytes: Uint8Array, { call, abortSignal }: HandlerContext): Promise<void> {
  await sendValue(call, bytes.length);
  await sendExactly(call, bytes, abortSignal);
}

async function sendListing({ entries, complete }: WalkResult, { call, abortSignal }: HandlerContext): Promise<void> {
  await sendValue(call, { count: entries.length, complete });
  for (let start = 0; start < entries.length; start += ENTRIES_PER_VALUE) {
    abortSignal.throwIfAborted();
    await sendValue(call, entries.slice(start, start + ENTRIES_PER_VALUE));
  }
}
