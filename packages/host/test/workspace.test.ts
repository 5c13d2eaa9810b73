import { existsSync, readdirSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { unwrap } from "@execenv/core";
import { afterEach, expect, test, vi } from "vitest";
import { asUser, codeOf, inNamespace, openEnv, openWorkspace, scratchFolder, stdoutOf } from "./fixtures.ts";

afterEach(() => vi.unstubAllEnvs());

test("each env makes a private workspace at connect, and removes that alone", async () => {
  const base = `${scratchFolder()}/missing/base`;
  const [first, second] = [openEnv({ workspaceBase: base }), openEnv({ workspaceBase: base })];
  expect(existsSync(base)).toBe(false);
  expect(await stdoutOf(first, "pwd; touch f")).toBe(`${first.cwd}\n`);
  unwrap(await second.connect());
  expect(statSync(first.cwd).mode & 0o777).toBe(0o700);
  await first.destroy();
  expect(readdirSync(base).map((name) => `${base}/${name}`)).toEqual([second.cwd]);
});

test("a relative cwd is anchored in the workspace, and a base may start with ~", async () => {
  const home = scratchFolder();
  vi.stubEnv("HOME", home);
  expect(openEnv({ workspaceBase: "~/jobs", cwd: "app" }).cwd).toMatch(new RegExp(`^${home}/jobs/execenv-\\w+/app$`));
});

test("a base in which this user cannot create folders is named in the error", async (context) => {
  const error = await asUser(context, `return (await createHostEnv({ workspaceBase: "/usr/jobs" }).connect()).error;`);
  expect(error).toMatchObject({ code: "connect_failed", retryable: false });
  expect(error.message).toMatch('"/usr/jobs": permission denied');
});

test("a connect that fails in init leaves no workspace", async () => {
  const base = scratchFolder();
  expect(codeOf(await openEnv({ workspaceBase: base, init: "touch f; false" }).connect())).toBe("connect_failed");
  expect(readdirSync(base)).toEqual([]);
});

test("destroy removes folders that are closed to their owner", async (context) => {
  const left = await asUser(
    context,
    `const env = createHostEnv({ workspaceBase: process.env.HOME });
     const temp = unwrap(await env.createTempDir());
     const made = await env.exec('mkdir -p a/b/c "$T/d" && touch a/b/c/f "$T/d/f" && chmod 0 a/b/c "$T/d" && chmod 500 a/b a .', { env: { T: temp } });
     await env.destroy();
     return [unwrap(made).exitCode, ...fs.readdirSync(process.env.HOME), ...fs.readdirSync(process.env.TMPDIR)];`,
  );
  expect(left).toEqual([0]);
});

test("destroy follows no link, not even one in the workspace's place", async () => {
  const outside = scratchFolder();
  writeFileSync(`${outside}/f`, "");
  for (const command of ['ln -s "$OUT" link', 'rmdir "$PWD" && ln -s "$OUT" "$PWD"']) {
    const env = openWorkspace({ env: { OUT: outside } });
    await stdoutOf(env, command);
    await env.destroy();
    expect([readdirSync(dirname(env.cwd)), readdirSync(outside)]).toEqual([[], ["f"]]);
  }
});

test("destroy removes a tree that is deeper than a path can be long", async () => {
  const env = openWorkspace();
  await stdoutOf(env, `mkdir -p ${`${"d".repeat(200)}/`.repeat(30)}`);
  await env.destroy();
  expect(existsSync(env.cwd)).toBe(false);
});

test("destroy leaves the content of a mount in the workspace alone, and says so", async (context) => {
  const outside = scratchFolder();
  writeFileSync(`${outside}/f`, "");
  const warnings = await inNamespace(
    context,
    "",
    `const warnings = [];
     const env = createHostEnv({ workspaceBase: "${scratchFolder()}", logger: { warn: (text) => warnings.push(text) } });
     await env.exec("mkdir m && mount --bind ${outside} m");
     await env.destroy();
     return warnings;`,
  );
  expect(warnings).toEqual([expect.stringMatching(/remove the workspace.*EBUSY/)]);
  expect(readdirSync(outside)).toEqual(["f"]);
});

test("a temporary folder that a command replaced with a link is not used again", async () => {
  const outside = scratchFolder();
  vi.stubEnv("TMPDIR", scratchFolder());
  const env = openWorkspace();
  const first = dirname(unwrap(await env.createTempFile()));
  await stdoutOf(env, ["rm", "-r", first]);
  symlinkSync(outside, first);
  const second = dirname(unwrap(await env.createTempFile()));
  expect([readdirSync(outside), statSync(second).mode & 0o777]).toEqual([[], 0o700]);
  await env.destroy();
  expect(existsSync(second)).toBe(false);
});
