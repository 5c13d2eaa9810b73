import { randomBytes } from "node:crypto";
import { mkdtempSync, readdirSync, readFileSync, rmdirSync, statSync, symlinkSync, unlinkSync } from "node:fs";
import { createServer, type Server } from "node:net";
import { join, resolve } from "node:path";
import { Worker } from "node:worker_threads";
import { ConfigError, type Logger } from "@execenv/core";
import { messageOf, printable, show } from "@execenv/core/adapter";

const SOCKET_NAME = /^hub-[0-9a-f]{12}\.sock$/;
/** The longest path of a Unix socket on macOS. Linux allows 107 bytes. */
const MAX_SOCKET_PATH_BYTES = 103;
const PROBE_TIMEOUT_MS = 30_000;
const [PENDING, LISTENING, ABANDONED] = [0, 1, 2];

const PROBE_SCRIPT = `
  const { path, answer } = require("node:worker_threads").workerData;
  const socket = require("node:net").connect(path);
  const report = (state) => {
    Atomics.store(answer, 0, state);
    Atomics.notify(answer, 0);
    socket.destroy();
  };
  socket.on("connect", () => report(${LISTENING}));
  socket.on("error", ({ code }) => report(["ECONNREFUSED", "ENOENT", "ENOTSOCK"].includes(code) ? ${ABANDONED} : ${LISTENING}));`;

/**
 * Locks the folder for this hub, or throws a `ConfigError`. Returns a function that releases the lock.
 *
 * Each hub listens on its own Unix socket in the folder, and then tries to connect to any others. The kernel closes a
 * socket when its process dies, so a killed hub leaves no stale lock. Unlike a pid file, this works across containers.
 */
export function lockFolder(path: string, logger: Required<Logger>): () => void {
  const folder = resolve(path);
  const ownName = `hub-${randomBytes(6).toString("hex")}.sock`;
  const [server, fallback] = [createLockServer(), createLockServer()];
  const release = (): void => {
    server.close();
    fallback.close();
    removeQuietly(join(folder, ownName));
  };

  let isInUse = false;
  try {
    using shortcut = shortPathTo(folder, ownName);
    // `writableAll` lets a hub that runs as another user, for example in another container, connect to the socket.
    server.listen({ path: join(shortcut.path, ownName), exclusive: true, writableAll: true }).unref();
    for (const name of readdirSync(folder)) {
      if (name === ownName || !SOCKET_NAME.test(name)) continue;
      if (isListening(join(shortcut.path, name))) isInUse = true;
      else removeQuietly(join(folder, name));
    }
    if (!server.listening) throw new Error("no Unix socket can be made there");
  } catch (thrown) {
    isInUse ||= isAbstractNameTaken(folder, fallback);
    const others = fallback.listening ? "hub in another container" : "other hub";
    const problem = `Cannot put a lock in ${show(folder)}: ${printable(messageOf(thrown))}.`;
    if (!isInUse) logger.warn(`${problem} Make sure that no ${others} uses it.`);
  }
  if (!isInUse) return release;
  release();
  const message = `Another hub is using ${show(folder)}. Stop it, reach it by its URL, or give this hub a folder of its own.`;
  throw new ConfigError("config.invalid", message, { key: ["store"] });
}

function createLockServer(): Server {
  return createServer((socket) => socket.destroy()).on("error", () => {});
}

/**
 * The fallback lock for a folder that cannot hold a socket, such as a Windows share: `server` listens on an abstract
 * socket named after the folder. These need no file, but exist only on Linux and only within one network namespace.
 */
function isAbstractNameTaken(folder: string, server: Server): boolean {
  if (process.platform !== "linux") return false;
  try {
    const { dev, ino } = statSync(folder, { bigint: true });
    const name = `execenv-hub-${dev}-${ino}.sock`;
    server.listen({ path: `\0${name}`, exclusive: true }).unref();
    // Node reports the reason for a failed `listen` only asynchronously, so look the name up in /proc.
    return !server.listening && readFileSync("/proc/net/unix", "latin1").includes(`@${name}`);
  } catch {
    return false;
  }
}

/** Connects from a worker thread and blocks for the result: `createHub` is synchronous, and Node's `connect` is not. */
function isListening(path: string): boolean {
  const answer = new Int32Array(new SharedArrayBuffer(4));
  const worker = new Worker(PROBE_SCRIPT, { eval: true, execArgv: [], env: {}, workerData: { path, answer } });
  worker.on("error", () => {}).unref();
  if (Atomics.wait(answer, 0, PENDING, PROBE_TIMEOUT_MS) === "timed-out")
    throw new Error("checking the lock timed out");
  return answer[0] === LISTENING;
}

/** Returns a path to the folder that is short enough for a socket: a temporary symbolic link if necessary. */
function shortPathTo(folder: string, socketName: string): { path: string } & Disposable {
  if (Buffer.byteLength(join(folder, socketName)) <= MAX_SOCKET_PATH_BYTES)
    return { path: folder, [Symbol.dispose]() {} };
  // `os.tmpdir()` is not used because its path may be too long as well.
  const parent = mkdtempSync("/tmp/execenv-");
  const path = join(parent, "hub");
  symlinkSync(folder, path);
  return {
    path,
    [Symbol.dispose]() {
      unlinkSync(path);
      rmdirSync(parent);
    },
  };
}

/** Ignores errors: a leftover socket file has no listener, so it does not block a later hub. */
function removeQuietly(path: string): void {
  try {
    unlinkSync(path);
  } catch {
    // The file is already gone, or the folder is read-only.
  }
}
