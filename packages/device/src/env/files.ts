import { randomUUID } from "node:crypto";
import type { FileBackend, FileInfo, OpenFile, WalkResult } from "@execenv/core";
import { fileFailure, type Rule, rules } from "@execenv/core/adapter";
import { protocolError } from "../errors.ts";
import type { OutgoingCall } from "../protocol/call.ts";
import { chainRule, fileInfoRule, listingHeaderRule } from "../protocol/methods.ts";
import { awaitOpened, readBytes, readExactly, readValue } from "../protocol/values.ts";
import { absolutePath } from "../rules.ts";
import type { DeviceConnection } from "./connection.ts";
import { write } from "./write.ts";

/** A limit on one listing, so that a malicious device cannot exhaust the client's memory. */
const MAX_LISTING_BYTES = 256 * 1024 * 1024;
const ENTRY_OVERHEAD_BYTES = 100;

const entriesRule = rules.listOf(fileInfoRule);

/** With `pinned`, the device refuses to follow any symbolic link. `withoutSymlinks` uses that. */
export function createFileBackend(connection: DeviceConnection, pinned?: true): FileBackend {
  const runQueued = connection.runQueued.bind(connection);

  async function open(path: string, abortSignal: AbortSignal | undefined): Promise<OpenFile> {
    const id = randomUUID();
    return {
      info: await runQueued("bound.open", { path, pinned, id }, oneValue(fileInfoRule), abortSignal),
      read: (range, limit, signal) => runQueued("bound.read", { id, ...range, limit }, sizedBytes(limit), signal),
      close: () => runQueued("bound.close", { id }, noValue),
    };
  }

  return {
    read: (path, limit, signal) => runQueued("file.read", { path, pinned, limit }, sizedBytes(limit), signal),
    readStream: async (path, range, signal) =>
      readChunks(await connection.open("file.stream", { path, pinned, ...range }, signal)),
    write: (path, content, plan, signal) => write(connection, { path, pinned, ...plan }, content, signal),
    rename: (path, to) => runQueued("file.rename", { path, pinned, to }, noValue),
    setMode: (path, mode) => runQueued("file.setMode", { path, pinned, mode }, noValue),
    createSymlink: (target, path) => runQueued("file.symlink", { path, pinned, target }, noValue),
    createDir: (path, recursive) => runQueued("file.createDir", { path, pinned, recursive }, noValue),
    remove: (path, recursive) => runQueued("file.remove", { path, pinned, recursive }, noValue),
    createTemp: (name, kind) => runQueued("file.createTemp", { name, kind }, oneValue(absolutePath)),
    info: (path, signal) => runQueued("file.info", { path, pinned }, oneValue(fileInfoRule), signal),
    list: async (path, signal) => (await runQueued("file.list", { path, pinned }, readListing, signal)).entries,
    walk(path, { maxDepth, maxEntries, skipDirs }, signal) {
      const request = { path, pinned, maxDepth: finite(maxDepth), maxEntries: finite(maxEntries), skipDirs };
      return runQueued("file.walk", request, readListing, signal);
    },
    readLink: (path, signal) => runQueued("file.readLink", { path, pinned }, oneValue(rules.path), signal),
    canonicalPath: (path, signal) => runQueued("file.resolve", { path }, oneValue(absolutePath), signal),
    canonicalChain: (path, signal) => runQueued("file.chain", { path }, oneValue(chainRule), signal),
    open,
  };
}

function noValue(): Promise<void> {
  return Promise.resolve();
}

function oneValue<T>(rule: Rule<T>): (call: OutgoingCall) => Promise<T> {
  return (call) => readValue(call, rule);
}

function sizedBytes(limit: number): (call: OutgoingCall) => Promise<Uint8Array> {
  return async (call) => readExactly(call, await readValue(call, rules.integer(0, limit)));
}

async function readListing(call: OutgoingCall): Promise<WalkResult> {
  const { count, complete } = await readValue(call, listingHeaderRule);
  const entries: FileInfo[] = [];
  let bytes = 0;
  while (entries.length < count) {
    const more = await readValue(call, entriesRule);
    if (more.length === 0 || entries.length + more.length > count)
      throw protocolError("another number of entries than it announced");
    for (const { name, path, kind, size, mtimeMs, mode } of more) {
      entries.push({ name, path, kind, size, mtimeMs, mode });
      bytes += name.length + path.length + ENTRY_OVERHEAD_BYTES;
    }
    if (bytes > MAX_LISTING_BYTES)
      throw fileFailure("too_large", "its entries take over 256 MiB; walk it with maxEntries");
  }
  return { entries, complete };
}

async function readChunks(call: OutgoingCall): Promise<AsyncIterator<Uint8Array>> {
  const finish = async (): Promise<IteratorResult<Uint8Array>> => ({ done: true, value: call.abandon() });
  await awaitOpened(call);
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

/** Converts an infinite limit to `undefined`, because JSON cannot represent Infinity. */
function finite(limit: number): number | undefined {
  return Number.isFinite(limit) ? limit : undefined;
}
