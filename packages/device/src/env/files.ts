import { randomUUID } from "node:crypto";
import type { FileBackend, FileInfo, OpenFile, WalkResult } from "@execenv/core";
import { fileFailure, type Rule, rules } from "@execenv/core/adapter";
import { violation } from "../errors.ts";
import type { OutgoingCall } from "../protocol/call.ts";
import { anything, fileInfoRule } from "../protocol/methods.ts";
import { readBytes, readExactly, readValue } from "../protocol/values.ts";
import { absolutePath, nameRule, shape } from "../rules.ts";
import type { Connection } from "./connection.ts";
import { write } from "./write.ts";

/** A device must not be able to fill its client's memory. */
const MAX_LISTING_BYTES = 256 * 1024 * 1024;
const ENTRY_BYTES = 100;

const chainRule = shape({ hops: rules.listOf(absolutePath), end: nameRule });
const listingRule = shape({ count: rules.integer(0), complete: rules.boolean });
const entriesRule = rules.listOf(fileInfoRule);

/** With `pinned`, the calls pass through no link. */
export function createFileBackend(connection: Connection, pinned?: true): FileBackend {
  const queued = connection.queued.bind(connection);

  async function open(path: string, abortSignal: AbortSignal | undefined): Promise<OpenFile> {
    const id = randomUUID();
    return {
      info: await queued("bound.open", { path, pinned, id }, value<FileInfo>(fileInfoRule), abortSignal),
      read: (range, limit, signal) => queued("bound.read", { id, ...range, limit }, content(limit), signal),
      close: () => queued("bound.close", { id }, nothing),
    };
  }

  return {
    read: (path, limit, signal) => queued("file.read", { path, pinned, limit }, content(limit), signal),
    readStream: async (path, range, signal) =>
      chunks(await connection.open("file.stream", { path, pinned, ...range }, signal)),
    write: (path, content, plan, signal) => write(connection, { path, pinned, ...plan }, content, signal),
    rename: (path, to) => queued("file.rename", { path, pinned, to }, nothing),
    setMode: (path, mode) => queued("file.setMode", { path, pinned, mode }, nothing),
    createSymlink: (target, path) => queued("file.symlink", { path, pinned, target }, nothing),
    createDir: (path, recursive) => queued("file.createDir", { path, pinned, recursive }, nothing),
    remove: (path, recursive) => queued("file.remove", { path, pinned, recursive }, nothing),
    createTemp: (name, kind) => queued("file.createTemp", { name, kind }, value(absolutePath)),
    info: (path, signal) => queued("file.info", { path, pinned }, value(fileInfoRule), signal),
    list: async (path, signal) => (await queued("file.list", { path, pinned }, listing, signal)).entries,
    walk: (path, { maxDepth, maxEntries, skipDirs }, signal) =>
      queued(
        "file.walk",
        { path, pinned, maxDepth: finite(maxDepth), maxEntries: finite(maxEntries), skipDirs },
        listing,
        signal,
      ),
    readLink: (path, signal) => queued("file.readLink", { path, pinned }, value(rules.path), signal),
    canonicalPath: (path, signal) => queued("file.resolve", { path }, value(absolutePath), signal),
    canonicalChain: (path, signal) => queued("file.chain", { path }, value(chainRule), signal),
    open,
  };
}

function nothing(): Promise<void> {
  return Promise.resolve();
}

function value<T>(rule: Rule): (call: OutgoingCall) => Promise<T> {
  return (call) => readValue(call, rule);
}

function content(limit: number): (call: OutgoingCall) => Promise<Uint8Array> {
  return async (call) => readExactly(call, await readValue(call, rules.integer(0, limit)));
}

async function listing(call: OutgoingCall): Promise<WalkResult> {
  const { count, complete } = await readValue<{ count: number; complete: boolean }>(call, listingRule);
  const entries: FileInfo[] = [];
  let bytes = 0;
  while (entries.length < count) {
    const more = await readValue<FileInfo[]>(call, entriesRule);
    if (more.length === 0 || entries.length + more.length > count)
      throw violation("another number of entries than it announced");
    for (const { name, path, kind, size, mtimeMs, mode } of more) {
      entries.push({ name, path, kind, size, mtimeMs, mode });
      bytes += name.length + path.length + ENTRY_BYTES;
    }
    if (bytes > MAX_LISTING_BYTES)
      throw fileFailure("too_large", "its entries take over 256 MiB; walk it with maxEntries");
  }
  return { entries, complete };
}

async function chunks(call: OutgoingCall): Promise<AsyncIterator<Uint8Array>> {
  const finish = async (): Promise<IteratorResult<Uint8Array>> => ({ done: true, value: call.abandon() });
  await readValue(call, anything).catch(async (thrown: unknown) => {
    await finish();
    throw thrown;
  });
  return {
    async next() {
      const bytes = await readBytes(call);
      if (bytes) return { done: false, value: bytes };
      const error = await call.closed;
      if (error) throw error;
      return finish();
    },
    return: finish,
  };
}

/** JSON has no Infinity. */
function finite(limit: number): number | undefined {
  return Number.isFinite(limit) ? limit : undefined;
}
