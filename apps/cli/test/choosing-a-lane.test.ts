// The lane that the user names decides where a command runs. No sandbox can start here, so "ran" means on the host.
import { readdirSync } from "node:fs";
import { labDocker, needs } from "@execenv/lab";
import { expect, test } from "vitest";
import { configOf, execenv, inShell } from "./fixtures.ts";

const env = { DOCKER_HOST: "unix:///no/such.sock" };
const lanesFile = (lanes, rest = {}) => ({ "execenv.json": JSON.stringify({ version: 1, lanes, ...rest }) });
const SANDBOX = configOf({ type: "docker", options: { image: "a" } });
const IMPOSTOR = lanesFile({ "docker:node:22": { type: "host" }, docker: { type: "host" } });
const RUN = '"$BIN" exec -- echo ran';

const refusal = (words) => ({ code: 125, stdout: "", stderr: expect.stringContaining(words) });
const TRIED_SANDBOX = refusal("/no/such.sock");

test.for([
  "exec --lane docker:node:22 -- echo ran",
  "exec --config execenv.json --lane docker:node:22 -- echo ran",
  "conformance --lane docker:node:22 --filter exit.",
  "cp docker:node:22:/etc/passwd out",
  "cp --config execenv.json docker:node:22:/etc/passwd out",
  "ps --lane docker:node:22",
])("a lane that is spelled out means only itself: %s", async (line) => {
  expect(await execenv(line.split(" "), { files: IMPOSTOR, env })).toMatchObject(TRIED_SANDBOX);
});

test("a file cannot take over a side of cp with a lane whose name is only its start", async () => {
  const files = lanesFile({ "docker:node": { type: "host" }, docker: { type: "host" }, "./a": { type: "host" } });
  const cp = (...sides) => execenv(["cp", "--config", "execenv.json", ...sides], { files, env });
  expect(await cp("execenv.json", "docker:node:22:/tmp/")).toMatchObject(TRIED_SANDBOX);
  expect(readdirSync((await cp("execenv.json", "./a:b")).cwd)).toContain("a:b");
});

test("--copy leaves a folder of snapshots out though no file is read, and nothing that only looks like one", async (context) => {
  needs(context, "own-docker");
  const { dockerHost, images } = labDocker();
  const script = `mkdir -p store app/sessions/s-1; echo text >app/sessions/s-1/latest; "$BIN" exec --session s -- touch private
    "$BIN" exec --lane docker:${images.busybox} --copy . -c 'find . -type f | sort'`;
  const files = configOf({ type: "host", snapshots: { store: "store" } });
  const run = await inShell(script, { files, env: { DOCKER_HOST: dockerHost } });
  expect(run.stdout).toBe("./app/sessions/s-1/latest\n./execenv.json\n");
});

test("a file that was merely found is not read for a lane that is spelled out", async () => {
  const files = { "execenv.yaml": "not: [a configuration" };
  expect(await execenv(["exec", "-l", "docker:a", "--", "true"], { files, env })).toMatchObject(TRIED_SANDBOX);
});

test.for([
  ["docker", { type: "host" }],
  ["host", { type: "command", options: { argv: ["env"] } }],
])("a file that was found cannot make --lane %s lead to another kind of place", async ([name, lane]) => {
  const [files, run] = [lanesFile({ [name]: lane }), ["--lane", name, "--", "echo", "ran"]];
  expect(await execenv(["exec", ...run], { files })).toMatchObject(refusal(`has the type "${lane.type}"`));
  expect((await execenv(["exec", "--config", "execenv.json", ...run], { files })).stdout).toBe("ran\n");
});

test.for(["mkdir .git", "echo 'gitdir: elsewhere' >.git"])(
  "the file is found from a subfolder of its repository, after %s",
  async (setUp) => {
    const script = `${setUp}; mkdir -p a/b; cd a/b`;
    expect(await inShell(`${script}; ${RUN}`, { files: SANDBOX, env })).toMatchObject(TRIED_SANDBOX);
    const { stdout, cwd } = await inShell(`${script}; "$BIN" mcp --print-config`, { files: SANDBOX });
    expect(JSON.parse(stdout).mcpServers.execenv.args.slice(2)).toEqual([
      "--config",
      `${cwd}/execenv.json`,
      "--lane",
      "a",
    ]);
  },
);

test("the nearest file wins, and a command still starts in the current folder", async () => {
  const script = `mkdir -p .git a/b; echo '{version: 1, lanes: {x: {type: host}}}' >a/execenv.yaml; cd a/b; "$BIN" exec -l x -- pwd`;
  const run = await inShell(script, { files: SANDBOX, env });
  expect(run).toMatchObject({ code: 0, stdout: `${run.cwd}/a/b\n` });
});

test("a file above the repository is not used", async () => {
  const run = await inShell(`mkdir -p a/.git; cd a; ${RUN}`, { files: SANDBOX, env });
  expect(run).toMatchObject({ code: 0, stdout: "ran\n", stderr: "" });
});

test.for([
  ["in no repository", "mkdir a"],
  ["in a submodule", "mkdir -p .git a; touch a/.git"],
])("%s, a file above is not used, and the host is used only by name", async ([, setUp]) => {
  expect(await inShell(`${setUp}; cd a; ${RUN}`, { files: SANDBOX, env })).toMatchObject(refusal("--lane host"));
  const named = await inShell(`${setUp}; cd a; "$BIN" exec --lane host -- echo ran`, { files: SANDBOX, env });
  expect(named.stdout).toBe("ran\n");
});

test.for([
  ["here", "chown 65534 execenv.json"],
  ["above", "chown 65534 execenv.json; mkdir .git a; cd a"],
  ["behind a link", "mv execenv.json real; chown 65534 real; ln -s real execenv.json"],
  ["as a link", "mv execenv.json real; ln -s real execenv.json; chown -h 65534 execenv.json"],
])("another user's file %s is used only by name", async ([, setUp], context) => {
  needs(context, "root");
  const setting = { files: configOf({ type: "host" }), env: { SUDO_UID: undefined } };
  expect(await inShell(`${setUp}; ${RUN}`, setting)).toMatchObject(refusal("belongs to another user"));
  expect((await inShell(`export EXECENV_CONFIG=$PWD/execenv.json; ${setUp}; ${RUN}`, setting)).stdout).toBe("ran\n");
});

test("mcp serves the host only when it is told to", async () => {
  for (const flags of [[], ["--print-config"]]) {
    expect(await execenv(["mcp", ...flags])).toMatchObject(refusal("--lane host"));
    expect(await execenv(["mcp", "--lane", "host", ...flags])).toMatchObject({ code: 0 });
  }
});

test("once a sandbox of the starter file is switched on, nothing runs on the host by default", async () => {
  const script = `"$BIN" init >/dev/null; sed -i '/# sandbox:/,/image/s/# //' execenv.yaml; ${RUN}`;
  expect(await inShell(script, { env })).toMatchObject(refusal("The lanes are host, sandbox"));
});

test.for([
  "echo ran --lane docker:a",
  "echo ran --lane=docker:a",
  "echo ran -l box",
  "echo ran -ldocker:a",
  "echo ran --config other.yaml",
  "--timeout 5 echo ran --session s",
  "echo -- --lane docker:a",
])("exec %s is a usage error that shows where -- goes", async (line) => {
  const run = await execenv(["exec", ...line.split(" ")], { env });
  expect(run).toMatchObject(refusal("… -- echo."));
  expect(run.stderr).toContain("execenv exec -- echo ");
});

test("shell refuses a lane after its program too, and no value is shown", async () => {
  const run = await execenv(["shell", "bash", "--env=A=hidden", "--lane", "docker:a"]);
  expect(run).toMatchObject(refusal("execenv shell --env … -- bash"));
  expect(run.stderr).not.toContain("hidden");
});

test.for([
  ["-- echo --lane docker:a", "--lane docker:a\n"],
  ["echo -la --other -c -l", "-la --other -c -l\n"],
])("exec %s gives the program its arguments", async ([line, stdout]) => {
  expect(await execenv(["exec", ...line.split(" ")])).toMatchObject({ code: 0, stdout });
});

test.for([
  ["ps", {}, "no configuration was found"],
  ["prune", {}, "no configuration was found"],
  ["ps", configOf({ type: "host" }), 'execenv.json" creates sandboxes'],
])("%s says so when it has looked at no back end, and how to name one", async ([command, files, cause]) => {
  const run = await execenv([command], { files });
  expect(run).toMatchObject({ code: 0, stdout: "", stderr: expect.stringContaining(cause) });
  expect(run.stderr).toContain("--lane docker:IMAGE");
});
