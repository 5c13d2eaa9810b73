import { createPiEnv } from "@execenv/agent/pi";
import { err, FileError, ok, unwrap, wrapEnv } from "@execenv/core";
import { guardEnv } from "@execenv/guard";
import { createHostEnv } from "@execenv/host";
import { afterAll, expect, test } from "vitest";

// What pi's own suite, in test/frameworks, leaves open.

const env = createHostEnv();
afterAll(() => env.destroy());
const context = { abortSignal: undefined };
const fresh = async (inner = env) =>
  createPiEnv(inner, { cwd: unwrap(await env.createTempDir()), watchIntervalMs: 10 });
const failure = (code) => ({ ok: false, error: { code } });

async function firstChange(piEnv, path) {
  let onChange;
  const change = new Promise((resolve) => (onChange = resolve));
  const watcher = unwrap(await piEnv.watch([{ path }], onChange, context));
  return { change: change.finally(() => watcher.stop()) };
}

test("paths are folded as pi folds them, from a cwd that may be set", async () => {
  const piEnv = await createPiEnv(env, { cwd: "/a/b/" });
  const absolute = async (path) => unwrap(await piEnv.absolutePath(path, context));
  expect(await Promise.all(["", "../c/./d/", "../../..", "file:///x%20y", "~"].map(absolute))).toEqual([
    "/a/b",
    "/a/c/d",
    "/",
    "/x y",
    env.homeDir,
  ]);
  const join = async (parts) => unwrap(await piEnv.joinPath(parts, context));
  expect(await Promise.all([["/a/b", ".."], ["a", "../../b"], ["a", "/b"], []].map(join))).toEqual([
    "/a",
    "../b",
    "a/b",
    ".",
  ]);
  piEnv.cwd = "/c";
  expect(await absolute("d")).toBe("/c/d");
});

test("all that are made from one env share an id, which no other env has", async () => {
  await using other = createHostEnv();
  const [first, second, third] = await Promise.all([fresh(), fresh(), createPiEnv(other)]);
  expect([second.id === first.id, third.id === first.id]).toEqual([true, false]);
});

test("an unknown option is refused", async () => {
  await expect(createPiEnv(env, { cdw: "." })).rejects.toThrow(/Unknown option "cdw"/);
});

test("lines are read whole across reads, and an aborted read loses none", async () => {
  const piEnv = await fresh();
  const long = `${"x".repeat(1024 * 1024 - 7)}é`;
  unwrap(await piEnv.writeFile("text", `\ufeffa\r\n${long}\n\nlast`, context));
  expect(unwrap(await piEnv.readTextLines("text", undefined, context))).toEqual(["a\r", long, "", "last"]);
  expect(unwrap(await piEnv.readTextLines("text", { maxLines: 1 }, context))).toEqual(["a\r"]);
  const reader = unwrap(await piEnv.openTextLineReader("text", context));
  expect(await reader.readLine({ abortSignal: AbortSignal.abort() })).toMatchObject(failure("aborted"));
  const lines = await Promise.all([1, 2, 3, 4, 5].map(() => reader.readLine(context)));
  expect(lines.map((line) => unwrap(line)?.terminated).filter((ended) => ended !== true)).toEqual([false, undefined]);
  await reader.close();
  expect(await reader.readLine(context)).toMatchObject(failure("invalid"));
});

test("truncating pads with zeros, and creates no file", async () => {
  const piEnv = await fresh();
  unwrap(await piEnv.writeFile("file", "ab", context));
  unwrap(await piEnv.truncateFile("file", 4, context));
  expect(unwrap(await piEnv.readTextFile("file", context))).toBe("ab\0\0");
  expect(await piEnv.truncateFile("file", -1, context)).toMatchObject(failure("invalid"));
  expect(await piEnv.truncateFile("missing", 0, context)).toMatchObject(failure("not_found"));
});

test("a FIFO is left out of listings, and an excluded name is no pattern", async () => {
  const piEnv = await fresh();
  unwrap(await piEnv.exec("mkfifo pipe; touch a '[a]' '*'", undefined, context));
  expect(unwrap(await piEnv.listDir(".", context)).map(({ name }) => name)).toEqual(["*", "[a]", "a"]);
  expect(unwrap(await piEnv.listFiles(".", { exclude: ["*", "[a]", ".."] }, context)).entries).toEqual([
    { path: "a", kind: "file" },
  ]);
  expect(await piEnv.fileInfo("pipe", context)).toMatchObject(failure("invalid"));
});

test("a program's own exit with 127 is a result", async () => {
  expect(await (await fresh()).exec(["sh", "-c", "exit 127"], undefined, context)).toEqual(ok({ exitCode: 127 }));
});

test("output is spilled only over a limit, and then whole, even if the command is aborted", async () => {
  const piEnv = await fresh();
  const spill = { afterBytes: 100, afterLines: 2 };
  expect(await piEnv.exec("seq 2", { spill }, context)).toEqual(ok({ exitCode: 0 }));
  const { spillPath } = unwrap(await piEnv.exec("head -c 3000000 /dev/zero", { spill }, context));
  expect(unwrap(await env.fileInfo(spillPath)).size).toBe(3_000_000);
  const stop = new AbortController();
  const options = { spill, onOutput: () => stop.abort() };
  const { error } = await piEnv.exec("seq 3; sleep 30", options, { abortSignal: stop.signal });
  expect([error.code, unwrap(await env.readTextFile(error.spillPath))]).toEqual(["aborted", "1\n2\n3\n"]);
});

test("a listener that throws ends the command", async () => {
  let pid;
  function onOutput(text) {
    pid = Number(text);
    throw new Error("full");
  }
  const result = await (await fresh()).exec("echo $$; exec sleep 30", { onOutput }, context);
  expect(result).toMatchObject(failure("callback_error"));
  expect(() => process.kill(pid, 0)).toThrow(/ESRCH/);
});

test("cleanup ends this object's commands, and leaves the env", async () => {
  const piEnv = await fresh();
  const result = await piEnv.exec("echo; sleep 30", { onOutput: () => void piEnv.cleanup() }, context);
  expect(result).toMatchObject(failure("aborted"));
  expect(await piEnv.exec("true", undefined, context)).toEqual(ok({ exitCode: 0 }));
});

test("a guard's refusal has one of pi's codes, and our error as its cause", async () => {
  const piEnv = await fresh(guardEnv(env, { readOnly: true, commands: "deny" }));
  const cause = { code: "policy_denied" };
  expect((await piEnv.writeFile("a", "", context)).error).toMatchObject({ code: "permission_denied", cause });
  expect((await piEnv.exec("true", undefined, context)).error).toMatchObject({ code: "spawn_error", cause });
});

test("a watcher reports a rewrite that whole-second times hide", async () => {
  const mtimeMs = Math.floor(Date.now() / 1000) * 1000;
  const fileInfo = async (path) => ok({ ...unwrap(await env.fileInfo(path)), mtimeMs });
  const piEnv = await fresh(wrapEnv(env, { fileInfo }, { unlisted: "forward" }));
  unwrap(await piEnv.writeFile("file", "one", context));
  const { change } = await firstChange(piEnv, "file");
  unwrap(await piEnv.writeFile("file", "two", context));
  expect(await change).toEqual({ kind: "paths", paths: [`${piEnv.cwd}/file`] });
});

test("a watcher outlives a lost connection", async () => {
  let looks = 0;
  async function fileInfo(path) {
    if (++looks !== 2) return env.fileInfo(path);
    unwrap(await env.writeFile(path, "written meanwhile"));
    return err(new FileError("transport_lost", "The connection was lost."));
  }
  const piEnv = await fresh(wrapEnv(env, { fileInfo }, { unlisted: "forward" }));
  const { change } = await firstChange(piEnv, "file");
  expect(await change).toEqual({ kind: "paths", paths: [`${piEnv.cwd}/file`] });
});

test("a watcher fails when its env is destroyed", async () => {
  const doomed = createHostEnv();
  const { change } = await firstChange(await fresh(doomed), "file");
  await doomed.destroy();
  expect(await change).toMatchObject({ kind: "failed", error: { cause: { code: "destroyed" } } });
});

test("a folder's reader can be asked again after its first page has failed", async () => {
  let isCut = true;
  const listDir = async (...args) => (isCut ? err(new FileError("transport_lost", "Cut.")) : env.listDir(...args));
  const piEnv = await fresh(wrapEnv(env, { listDir }, { unlisted: "forward" }));
  for (const name of ["a", "b"]) unwrap(await piEnv.writeFile(name, "", context));
  const reader = unwrap(await piEnv.openDirReader(".", context));
  expect(await reader.next(1, context)).toMatchObject(failure("unknown"));
  isCut = false;
  const pages = (await Promise.all([reader.next(1, context), reader.next(1, context)])).map(unwrap);
  expect(pages.flatMap(({ entries }) => entries.map(({ name }) => name)).sort()).toEqual(["a", "b"]);
});
