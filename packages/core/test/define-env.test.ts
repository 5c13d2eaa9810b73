import { createReadStream } from "node:fs";
import { expect, onTestFinished, test, vi } from "vitest";
import { ConfigError, defineEnv, RemoteExecutionError, unwrap } from "../src/index.ts";

function backendWith(files = {}, signalAll = () => Promise.resolve(false)) {
  const target = { os: "linux", pathStyle: "posix", shell: "sh" };
  return { handle: { version: 1, kind: "test" }, target, cwd: "/w", home: "/h", files, commands: { signalAll } };
}

function gate() {
  let open;
  return Object.assign(new Promise((resolve) => (open = resolve)), { open });
}

test("destroy ends processes, waits for a write, and then runs every clean-up, last first", async () => {
  const events = [];
  const written = gate();
  const signalled = gate();
  const env = defineEnv({
    kind: "test",
    options: { logger: { warn: (message) => events.push(message) } },
    async open({ defer }) {
      defer("close", () => void events.push("closed"));
      defer("remove the workspace", () => Promise.reject(new Error("busy")));
      return backendWith({ write: () => written.then(() => void events.push("written")) }, async (signal) => {
        events.push(signal);
        signalled.open();
        return false;
      });
    },
  });
  unwrap(await env.connect());
  const writing = env.writeFile("f", "x");
  const destroying = env.destroy();
  await signalled;
  written.open();
  await destroying;
  expect(events).toEqual(["TERM", "written", "Could not remove the workspace: busy", "closed"]);
  expect((await writing).ok).toBe(true);
});

test("a connect that resolves after its timeout is cleaned up, and the next call starts anew", async () => {
  const late = gate();
  const released = gate();
  const open = vi.fn(async ({ defer }) => {
    if (open.mock.calls.length === 1) await late.then(() => defer("release", released.open));
    return backendWith();
  });
  const env = defineEnv({ kind: "test", options: { connectTimeoutMs: 20 }, open });
  expect(await env.connect()).toMatchObject({ error: { code: "connect_failed", reason: "timeout", retryable: true } });
  late.open();
  await released;
  expect((await env.connect()).ok).toBe(true);
  expect(open).toHaveBeenCalledTimes(2);
});

test("environment_lost is final, and is never a verdict on a path", async () => {
  const info = vi.fn(() => Promise.reject(new RemoteExecutionError("environment_lost", "gone", { reason: "oom" })));
  const env = defineEnv({ kind: "test", open: async () => backendWith({ info }) });
  for (const result of [await env.exists("a"), await env.exists("a"), await env.exec("true"), await env.connect()]) {
    expect(result).toMatchObject({ ok: false, error: { code: "environment_lost", reason: "oom" } });
  }
  expect(info).toHaveBeenCalledTimes(1);
});

test("what a backend throws becomes an error that names the call and the path in one line", async () => {
  const info = () => Promise.reject(Object.assign(new Error("raw"), { code: "EACCES" }));
  const env = defineEnv({ kind: "test", open: async () => backendWith({ info }) });
  expect((await env.fileInfo("a\n\u001b[2J\u2028")).error).toMatchObject({
    code: "permission_denied",
    path: "/w/a\n\u001b[2J\u2028",
    message: 'Cannot examine "/w/a\\n\\u001b[2J\\u2028": permission denied.',
  });
});

test("a Node stream that fails before it is read fails the write, and not the process", async () => {
  const source = createReadStream("/execenv-missing");
  const failed = new Promise((resolve) => source.on("close", resolve));
  const write = async (_path, chunks) => {
    for await (const _chunk of chunks);
  };
  const env = defineEnv({ kind: "test", open: () => failed.then(() => backendWith({ write })) });
  expect((await env.writeStream("f", source)).error).toMatchObject({ code: "unknown", reason: "source_failed" });
});

test("hundreds of calls can share a signal without a warning of a leak", async () => {
  const warn = vi.spyOn(process, "emitWarning");
  const env = defineEnv({ kind: "test", open: async () => backendWith({ info: () => new Promise(() => {}) }) });
  unwrap(await env.connect());
  const controller = new AbortController();
  const calls = Array.from({ length: 200 }, () => env.fileInfo("a", controller.signal));
  controller.abort();
  expect(new Set((await Promise.all(calls)).map((result) => result.error.code))).toEqual(new Set(["aborted"]));
  expect(warn).not.toHaveBeenCalled();
});

test("a bad common option throws before any I/O", () => {
  const open = vi.fn();
  expect(() => defineEnv({ kind: "test", options: { homeDir: "relative" }, open })).toThrow(ConfigError);
  expect(() => defineEnv({ kind: "test", options: { leaseMs: 0 }, open })).toThrow(ConfigError);
  expect(open).not.toHaveBeenCalled();
});

test("a Windows target gets its own path rules, whatever the client's are", async () => {
  const target = { os: "win32", pathStyle: "win32", shell: "cmd" };
  const env = defineEnv({
    kind: "test",
    open: async () => ({ ...backendWith(), target, cwd: "C:\\w", home: "C:\\h" }),
  });
  const anchored = await Promise.all(["a", "~\\a", "d:/a"].map(async (path) => unwrap(await env.absolutePath(path))));
  expect(anchored).toEqual(["C:\\w\\a", "C:\\h\\a", "d:/a"]);
});

test.for([
  [undefined, undefined],
  [30_000, "timeout"],
])("a long step is outside the connect timeout only when that is the default (%s)", async ([limit, reason]) => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const env = defineEnv({
    kind: "test",
    options: { connectTimeoutMs: limit },
    async open({ takeTime }) {
      await takeTime(new Promise((resolve) => setTimeout(resolve, 100_000)));
      await new Promise((resolve) => setTimeout(resolve, 20_000));
      return backendWith();
    },
  });
  const connecting = env.connect();
  await vi.advanceTimersByTimeAsync(125_000);
  expect((await connecting).error?.reason).toBe(reason);
});

test("destroy logs no failure to clean up in a sandbox that is gone", async () => {
  const warn = vi.fn();
  const gone = () => Promise.reject(new RemoteExecutionError("environment_lost", "It is gone."));
  const env = defineEnv({ kind: "test", options: { logger: { warn } }, open: async () => backendWith({}, gone) });
  unwrap(await env.connect());
  await env.destroy();
  expect(warn).not.toHaveBeenCalled();
});

test("an aborted write that cannot undo itself is waited for 5 s, and then may have run", async () => {
  const begun = gate();
  const env = defineEnv({
    kind: "test",
    options: {},
    open: async () => backendWith({ write: () => (begun.open(), gate()) }),
  });
  const controller = new AbortController();
  const answered = vi.fn();
  const writing = env.writeFile("f", "x", controller.signal).finally(answered);
  await begun;
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  controller.abort();
  await vi.advanceTimersByTimeAsync(4900);
  expect(answered).not.toHaveBeenCalled();
  await vi.advanceTimersByTimeAsync(200);
  expect((await writing).error).toMatchObject({ code: "aborted", mayHaveRun: true });
});
