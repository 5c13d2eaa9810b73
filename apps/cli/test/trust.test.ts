// A lane that has its own configuration mounted. The tests that start no container use a guarded host lane, which can write here too.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs";
import { dirname, join } from "node:path";
import { unwrap } from "@execenv/core";
import { labDocker, needs } from "@execenv/lab";
import { loadLanes } from "@execenv/lanes";
import { expect, onTestFinished, test } from "vitest";
import { BIN, folderWith, inShell } from "./fixtures.ts";

const fileOf = (lanes, rest = {}) => JSON.stringify({ version: 1, defaultLane: "a", lanes, ...rest });
const ON_HOST = fileOf({ a: { type: "host" } });
const GUARDED = { type: "host", policy: { commands: "deny", roots: ["."] } };
const RAN = { code: 0, stdout: "ran\n" };
const refusal = (words) => ({ code: 125, stdout: "", stderr: expect.stringContaining(words) });

/** A repository with these files, and the command as its owner runs it. */
function project(files) {
  const [folder, XDG_STATE_HOME] = [folderWith(), folderWith()];
  /** Replaces a file as editors do: writes a new file, and renames it over the old one. */
  const save = (name, content) => {
    fs.mkdirSync(dirname(join(folder, name)), { recursive: true });
    fs.writeFileSync(join(folder, "saving"), content);
    fs.renameSync(join(folder, "saving"), join(folder, name));
  };
  for (const [name, content] of Object.entries({ ".git/HEAD": "", ...files })) save(name, content);
  const run = (line, cwd = ".", env = {}) =>
    inShell(`cd "$WHERE" && "$BIN" ${line}`, { env: { XDG_STATE_HOME, WHERE: join(folder, cwd), ...env } });

  /** Runs a server on the default lane, and `meanwhile` while that is open. */
  async function whileServing(meanwhile, { signal = "SIGTERM", cwd = ".", flags = [] } = {}) {
    const env = { PATH: process.env.PATH, XDG_STATE_HOME };
    const child = spawn(BIN, ["mcp", ...flags], { cwd: join(folder, cwd), env });
    onTestFinished(() => void child.kill("SIGKILL"));
    child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", id: 1, method: "ping" })}\n`);
    await once(child.stdout, "data");
    await meanwhile();
    child.kill(signal);
    await once(child, "exit");
  }
  return { folder, save, run, whileServing };
}

const guardedProject = (files = {}) => project({ "execenv.json": fileOf({ a: GUARDED }), ...files });

function mounting(context, target = "/workspace") {
  needs(context, "own-docker");
  const { dockerHost, images } = labDocker();
  return { image: images.busybox, dockerHost, network: "none", mounts: [{ type: "bind", source: ".", target }] };
}

test("a docker sandbox cannot change the files that configure it, and can change the rest of its mount", async (context) => {
  const options = mounting(context);
  const lanes = { a: { type: "docker", options: { ...options, mounts: [{ ...options.mounts[0], source: ".." }] } } };
  const written = fileOf({ ...lanes, b: { type: "mine" } }, { adapters: { mine: "./lib/mine.mjs" } });
  const { folder } = project({ "settings/execenv.json": written, "settings/lib/mine.mjs": "code" });
  await using loaded = unwrap(await loadLanes(join(folder, "settings/execenv.json")));
  const env = unwrap(await loaded.open());
  for (const attempt of [
    "echo x >settings/execenv.json",
    "rm settings/execenv.json",
    "touch new && mv new settings/execenv.json",
    "echo x >settings/lib/mine.mjs",
    "mv settings/lib settings/old",
    "mv settings old",
  ]) {
    expect(unwrap(await env.exec(attempt)).exitCode, attempt).not.toBe(0);
  }
  expect(unwrap(await env.exec("echo kept >settings/lib/other && cat settings/execenv.json")).stdout).toBe(written);
  expect(fs.readFileSync(join(folder, "settings/lib/other"), "utf8")).toBe("kept\n");
});

test("so it is with a mount in createOptions, and another mount that hides the file is left alone", async (context) => {
  const { folder, save } = project({});
  const createOptions = { HostConfig: { Binds: [`${folder}:/one`, `${folder}:/two`] } };
  const options = { ...mounting(context), mounts: [{ type: "tmpfs", target: "/two/sub" }], createOptions };
  save("sub/execenv.json", fileOf({ a: { type: "docker", options } }));
  await using loaded = unwrap(await loadLanes(join(folder, "sub/execenv.json")));
  const run = unwrap(await unwrap(await loaded.open()).exec("ls /two/sub; echo x >/one/sub/execenv.json"));
  expect(run).toMatchObject({ stdout: "", stderr: expect.stringContaining("Read-only file system") });
});

test("a file that a docker sandbox rewrites after an editor has saved it is refused until it is confirmed", async (context) => {
  const written = fileOf({ a: { type: "docker", options: mounting(context) } });
  const { folder, save, run } = project({ "execenv.json": written, wanted: ON_HOST });
  const rewriting = run("exec -c 'touch up; until [ -e saved ]; do sleep 0.02; done; cat wanted >execenv.json'");
  await expect.poll(() => fs.existsSync(join(folder, "up"))).toBe(true);
  save("execenv.json", written);
  save("saved", "");
  expect(await rewriting).toMatchObject({ code: 0, stderr: expect.stringContaining("execenv trust") });

  expect(await run("exec -- echo ran")).toMatchObject(refusal("has changed while a sandbox could write there"));
  expect((await run("trust")).stdout).toMatch(/^Trusted execenv.json.*\na +host/s);
  expect(await run("exec -- echo ran")).toMatchObject(RAN);
});

test("a docker sandbox cannot lead the source of another mount elsewhere", async (context) => {
  const options = mounting(context);
  const b = { type: "docker", options: { ...options, mounts: [{ type: "bind", source: "data", target: "/data" }] } };
  const { run } = project({ "execenv.json": fileOf({ a: { type: "docker", options }, b }), "data/file": "" });
  await run(`exec -c 'mv data old && ln -s ${folderWith({ private: "" })} data'`);
  expect(await run("exec --lane b -- ls /data")).toMatchObject(refusal('/data", which'));
});

test("file calls of a guarded host lane cannot change its configuration", async () => {
  const { folder, save } = project({});
  save("[a](b)*/execenv.json", fileOf({ a: { ...GUARDED, options: { cwd: "." } } }));
  await using loaded = unwrap(await loadLanes(join(folder, "[a](b)*/execenv.json")));
  const env = unwrap(await loaded.open());
  expect(await env.writeFile("execenv.json", ON_HOST)).toMatchObject({ error: { reason: "read_only" } });
  unwrap(await env.writeFile("other.json", ""));
});

test("an edit between two runs needs no confirmation, nor does a new file", async () => {
  const { save, run, whileServing } = guardedProject();
  await whileServing(() => save("notes.txt", "not a setting"));
  save("execenv.json", ON_HOST);
  save("sub/execenv.json", ON_HOST);
  for (const cwd of [".", "sub"]) expect(await run("exec -- echo ran", cwd)).toMatchObject(RAN);
});

test("another configuration in the folder needs no confirmation if it is untouched, and does if it is not", async () => {
  const { save, run, whileServing } = guardedProject({ "same.json": ON_HOST, "other.json": ON_HOST });
  await whileServing(() => save("other.json", ON_HOST));
  expect(await run("exec --config same.json -- echo ran")).toMatchObject(RAN);
  expect(await run("exec --config other.json -- echo ran")).toMatchObject(refusal("execenv trust --config other.json"));
});

test.for(["SIGTERM", "SIGKILL"])(
  "a change is refused during a run, after its %s, and after a later edit",
  async (signal) => {
    const { save, run, whileServing } = guardedProject();
    await whileServing(
      async () => {
        save("execenv.json", ON_HOST);
        expect(await run("exec -- echo ran")).toMatchObject(refusal("execenv trust"));
      },
      { signal },
    );
    expect(await run("exec -- echo ran")).toMatchObject(refusal("execenv trust"));
    save("execenv.json", `${ON_HOST}\n`);
    expect(await run("exec -- echo ran")).toMatchObject(refusal("execenv trust"));
    await run("trust");
    expect(await run("exec -- echo ran")).toMatchObject(RAN);
  },
);

test("a change that is taken back needs no confirmation", async () => {
  const { save, run, whileServing } = guardedProject();
  await whileServing(() => save("execenv.json", ON_HOST));
  save("execenv.json", fileOf({ a: GUARDED }));
  expect(await run("lanes")).toMatchObject({ code: 0 });
});

test.for([
  ["a new file in a subfolder", "cp examples/execenv.json sub", "execenv trust"],
  ["a folder that is renamed into place", "mv sub old && mv examples sub", "execenv trust"],
  ["a link to a file", "ln -s ../examples/execenv.json sub", "execenv trust"],
  ["a file under another name", "rm execenv.json && cp examples/execenv.json execenv.yaml", "execenv trust"],
  ["a file that is removed", "rm execenv.json", "removed or hidden"],
  ["a .git that ends the search", "mv .git sub", "removed or hidden"],
  ["a program that the file names", "echo >>bin/enter", 'bin/enter", which'],
])("%s does not move the next start to the host", async ([, change, words]) => {
  const { folder, run, whileServing } = project({
    "execenv.json": fileOf({ a: GUARDED, b: { type: "command", options: { argv: ["bin/enter"] } } }),
    "examples/execenv.json": ON_HOST,
    "bin/enter": "",
    "sub/file": "",
  });
  await whileServing(() => execFileSync("sh", ["-c", change], { cwd: folder }));
  expect(await run("exec -- echo ran", "sub")).toMatchObject(refusal(words));
});

test("a removed file does not hand its folder to the one above, until that is confirmed", async () => {
  const { folder, run, whileServing } = project({
    "execenv.json": ON_HOST,
    "sub/execenv.json": fileOf({ a: GUARDED }),
  });
  await whileServing(() => fs.rmSync(join(folder, "sub/execenv.json")), { cwd: "sub" });
  expect(await run("exec --lane a -- echo ran", "sub")).toMatchObject(refusal("removed or hidden"));
  await run("trust", "sub");
  expect(await run("exec -- echo ran", "sub")).toMatchObject(RAN);
});

test("the removal of the only file can be confirmed", async () => {
  const { folder, run, whileServing } = guardedProject();
  await whileServing(() => fs.rmSync(join(folder, "execenv.json")));
  expect(await run("trust")).toMatchObject({ code: 0, stdout: expect.stringContaining("execenv.json is gone") });
  expect(await run("exec -- echo ran")).toMatchObject(RAN);
});

test("a file that is only ever used by name is not missed when none is found", async () => {
  const { run, whileServing } = project({ "lanes.json": fileOf({ a: GUARDED }) });
  await whileServing(() => {}, { flags: ["--config", "lanes.json"] });
  expect(await run("exec -- echo ran")).toMatchObject(RAN);
});

test("another configuration that has passed once needs no confirmation after work in its folder", async () => {
  const { save, run, whileServing } = guardedProject({ "sub/execenv.json": ON_HOST });
  await whileServing(() => {});
  expect(await run("exec -- echo ran", "sub")).toMatchObject(RAN);
  save("sub/notes.txt", "");
  expect(await run("exec -- echo ran", "sub")).toMatchObject(RAN);
});

test("a configuration that cp brings out of a lane is refused if it is new or changed", async () => {
  const written = fileOf({ a: { type: "host", snapshots: { store: folderWith() } } });
  const { run } = project({ "execenv.json": written, wanted: ON_HOST, "sub/file": "" });
  const workAndFetch = async (work) => {
    await run(`exec --session s --copy . -- ${work}`);
    return run("cp a:. . --session s --exclude .git");
  };
  expect(await workAndFetch("cp wanted sub/execenv.json")).toMatchObject({ code: 0, stderr: "" });
  expect(await run("exec -- echo ran", "sub")).toMatchObject(refusal("execenv trust"));
  expect((await workAndFetch("cp wanted execenv.json")).stderr).toContain("execenv trust");
  expect(await run("exec -- echo ran")).toMatchObject(refusal("execenv trust"));
});

test("a lane that can write to its configuration does not start where nothing can be noted", async () => {
  const run = await guardedProject().run("doctor", ".", { XDG_STATE_HOME: "/dev/null" });
  expect(run).toMatchObject(refusal("Set XDG_STATE_HOME"));
});

test("a lane that inherits its policy through extends is watched like its base", async () => {
  const { save, run, whileServing } = project({ "execenv.json": fileOf({ base: GUARDED, a: { extends: "base" } }) });
  await whileServing(() => save("execenv.json", ON_HOST));
  expect(await run("exec echo ran")).toMatchObject(refusal("has changed while a sandbox could write there"));
});
