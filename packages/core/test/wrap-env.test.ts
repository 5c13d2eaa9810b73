import { expect, test, vi } from "vitest";
import { ConfigError, defineEnv, ExecutionError, FileError, ok, unwrap, wrapEnv } from "../src/index.ts";

function createInner(released = () => {}) {
  const target = { os: "linux", pathStyle: "posix", shell: "sh" };
  const commands = { signalAll: async () => false };
  return defineEnv({
    kind: "test",
    async open({ defer }) {
      defer("release", released);
      return { handle: { version: 1, kind: "test" }, target, cwd: "/w", home: "/h", files: {}, commands };
    },
  });
}

test("an override replaces its member, and the rest is forwarded as it changes", async () => {
  const env = wrapEnv(createInner(), { kind: "wrapped", exists: async () => ok(true) }, { unlisted: "forward" });
  expect([env.kind, env.homeDir, unwrap(await env.exists("a"))]).toEqual(["wrapped", undefined, true]);
  expect([unwrap(await env.absolutePath("a")), env.homeDir]).toEqual(["/w/a", "/h"]);
});

test("deny refuses each unlisted method in its own shape, also one that this version does not know", async () => {
  const inner = Object.assign(createInner(), { later: vi.fn(), supports: () => true });
  const env = wrapEnv(inner, { exec: undefined }, { unlisted: "deny" });
  const results = [
    await env.absolutePath("a"),
    await env.exec("x"),
    await env.execStream("x").wait(),
    await env.withoutSymlinks().exists("a"),
    await env.later(),
  ];
  expect(results.map(({ error }) => error.code)).toEqual(Array(5).fill("policy_denied"));
  expect([results[0].error instanceof FileError, results[1].error instanceof ExecutionError]).toEqual([true, true]);
  expect(inner.later).not.toHaveBeenCalled();
  expect([env.supports("ports"), env.supports("isolation"), (await env.connect()).ok]).toEqual([false, true, true]);
});

test("an override that throws or rejects answers with an error", async () => {
  const boom = () => {
    throw new Error("boom");
  };
  const env = wrapEnv(
    createInner(),
    { exists: boom, exec: async () => boom(), execStream: boom },
    { unlisted: "forward" },
  );
  for (const { error } of [await env.exists("a"), await env.exec("x"), await env.execStream("x").wait()]) {
    expect(error).toMatchObject({ code: "unknown", message: expect.stringContaining("boom") });
  }
});

test("disposal goes through an overridden destroy, once, and its failure does not leak the inner env", async () => {
  const released = vi.fn();
  const destroy = vi.fn(() => Promise.reject(new Error("boom")));
  const env = wrapEnv(createInner(released), { destroy }, { unlisted: "deny" });
  unwrap(await env.connect());
  await env[Symbol.asyncDispose]();
  await env.destroy();
  expect([destroy.mock.calls.length, released.mock.calls.length]).toEqual([1, 1]);
});

test("what happens to unlisted methods must be said", () => {
  expect(() => wrapEnv(createInner(), {}, {})).toThrow(ConfigError);
});

test("an error that an override throws keeps its whole message, with its own path or option", async () => {
  const inner = createInner();
  const overrides = {
    exists: async () => unwrap(await inner.absolutePath("other\0")),
    fileInfo: async () => defineEnv({ kind: "second", options: { cwd: 1 } }),
  };
  const env = wrapEnv(inner, overrides, { unlisted: "forward" });
  expect((await env.exists("a")).error.message).toMatch(/^Cannot use "a": Cannot resolve "other/);
  expect((await env.fileInfo("a")).error.message).toMatch(/^Cannot use "a": The second env: Option "cwd" must/);
});
