import { mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { ConfigError, unwrap } from "@execenv/core";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { createHostEnv } from "../src/index.ts";
import { codeOf, inNewProcess, openEnv, scratchFolder, stdoutOf } from "./fixtures.ts";

afterEach(() => vi.unstubAllEnvs());

test.each([
  [{ workspacebase: "/tmp" }, 'Did you mean "workspaceBase"?'],
  [{ workspaceBase: "" }, "must not be empty"],
  [{ inheritEnv: "PATH" }, "must be true, false or a list of names"],
  [{ inheritEnv: ["TOKEN=hunter2"] }, /^(?!.*hunter2).*without "="/],
])("the options %j are refused at creation", (options, message) => {
  expect(() => createHostEnv(options)).toThrow(ConfigError);
  expect(() => createHostEnv(options)).toThrow(message);
});

test("variables are read at creation, and cwd and cdPath are known before the first call", async () => {
  vi.stubEnv("CDPATH", "/a::/b");
  vi.stubEnv("SEEN", "before");
  const env = openEnv();
  vi.stubEnv("SEEN", "after");
  expect([env.cwd, env.cdPath]).toEqual([process.cwd(), ["/a", "", "/b"]]);
  expect(await stdoutOf(env, "echo $SEEN")).toBe("before\n");
});

test("inheritEnv passes no variable, or only those named, and cdPath follows it", async () => {
  vi.stubEnv("CDPATH", "/a");
  vi.stubEnv("KEPT", "1");
  const none = openEnv({ inheritEnv: false, cwd: "/" });
  const some = openEnv({ inheritEnv: ["KEPT", "NOT_SET_ANYWHERE"], cwd: "/" });
  expect(none.cdPath).toEqual([]);
  const names = async (env) => (await stdoutOf(env, ["/usr/bin/env"])).match(/^(?!SHLVL=)\w+/gm).sort();
  expect(await names(none)).toEqual(["PWD"]);
  expect(await names(some)).toEqual(["KEPT", "PWD"]);
});

test.each([undefined, "", "relative"])("with HOME %j there is no home", async (home) => {
  vi.stubEnv("HOME", home);
  const env = openEnv();
  expect(codeOf(await env.absolutePath("~/x"))).toBe("invalid");
  expect(env.homeDir).toBeUndefined();
});

test("temporary files go below an absolute TMPDIR, and a relative one is ignored", async () => {
  const folder = scratchFolder();
  vi.stubEnv("TMPDIR", folder);
  expect(unwrap(await openEnv().createTempFile())).toMatch(`${folder}/`);
  vi.stubEnv("TMPDIR", "relative");
  expect(unwrap(await openEnv({ cwd: folder }).createTempFile())).toMatch(/^\/tmp\/execenv-tmp-/);
});

test("an unusable TMPDIR is named in the error, and commands do not need it", async () => {
  vi.stubEnv("TMPDIR", `${scratchFolder()}/missing`);
  const env = openEnv();
  expect((await env.createTempDir()).error.message).toMatch(/missing.*set TMPDIR/);
  expect(await stdoutOf(env, "cat", { stdin: "x" })).toBe("x");
});

test("a shell that is missing fails text only", async () => {
  const env = openEnv({ shell: "no-such-shell" });
  expect(codeOf(await env.exec("true"))).toBe("shell_unavailable");
  expect(await stdoutOf(env, ["echo", "x"])).toBe("x\n");
});

test("a relative entry in PATH never supplies the shell", async () => {
  const folder = scratchFolder();
  mkdirSync(`${folder}/bin`);
  writeFileSync(`${folder}/bin/bash`, "#!/bin/sh\necho planted", { mode: 0o755 });
  const stdout = await inNewProcess(`
    process.chdir("${folder}");
    process.env.PATH = "bin:" + process.env.PATH;
    return unwrap(await createHostEnv().exec("echo real")).stdout;`);
  expect(stdout).toBe("real\n");
});

test("a process whose folder has been removed needs an absolute cwd, and is told so", async () => {
  const [refused, code] = await inNewProcess(`
    process.chdir("${scratchFolder()}");
    fs.rmdirSync(fs.realpathSync.native("."));
    return [(await createHostEnv().connect()).error, codeOf(await createHostEnv({ cwd: "/" }).exec("true"))];`);
  expect(refused).toMatchObject({ code: "connect_failed", message: expect.stringContaining("absolute cwd") });
  expect(code).toBe("ok");
});

test("bytes that are not UTF-8 survive in the process's own variables and folder", async () => {
  const folder = scratchFolder();
  mkdirSync(Buffer.from(`${folder}/\xff`, "latin1"));
  const [cwd, bytes] = await inNewProcess(
    `fs.symlinkSync(Buffer.from([0xff]), "${folder}/link");
     process.chdir("${folder}/link");
     const env = createHostEnv();
     return [env.cwd, unwrap(await env.exec('printf %s "$RAW" | od -An -tx1')).stdout.trim()];`,
    ["sh", "-c", `RAW=$(printf 'a\\377') exec "$@"`, "sh"],
  );
  expect([cwd, bytes]).toEqual([`${folder}/\udcff`, "61 ff"]);
});

test("on Windows, connect is not_supported and creates nothing", async () => {
  const { platform } = process;
  onTestFinished(() => void Object.defineProperty(process, "platform", { value: platform }));
  const base = scratchFolder();
  Object.defineProperty(process, "platform", { value: "win32" });
  expect(codeOf(await openEnv({ workspaceBase: base }).connect())).toBe("not_supported");
  expect(readdirSync(base)).toEqual([]);
});
