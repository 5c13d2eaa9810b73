import { existsSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { configOf, execenv, inShell } from "./fixtures.ts";

const naming = (name) => `{"version":1,"lanes":{"a":{"type":"host","options":{"env":{"FROM":"${name}"}}}}}`;
const ECHO = ["-c", "echo $FROM"];

test("with no configuration it runs on the host, in this folder", async () => {
  for (const flags of [[], ["--lane", "host"]]) {
    const run = await execenv(["exec", ...flags, "--", "pwd"]);
    expect(run).toMatchObject({ code: 0, stdout: `${run.cwd}\n`, stderr: "" });
  }
});

test.for(["execenv.yaml", "execenv.yml", "execenv.json"])("%s in this folder is the configuration", async (name) => {
  const run = await execenv(["exec", ...ECHO], { files: { [name]: naming(name) }, env: { EXECENV_CONFIG: "" } });
  expect(run.stdout).toBe(`${name}\n`);
});

test("--config wins over EXECENV_CONFIG, which wins over this folder", async () => {
  const files = { "execenv.yaml": naming("folder"), variable: naming("variable"), flag: naming("flag") };
  const setting = { files, env: { EXECENV_CONFIG: "variable" } };
  expect((await execenv(["exec", ...ECHO], setting)).stdout).toBe("variable\n");
  expect((await execenv(["exec", "--config", "flag", ...ECHO], setting)).stdout).toBe("flag\n");
  expect((await execenv(["--config", "flag", "exec", ...ECHO], setting)).stdout).toBe("flag\n");
});

const RUN = ["-c", "echo ran"];
const crashing = 'export default { create() { throw new Error("boom"); } }';

test.for([
  ["a lane without a configuration", ["exec", "--lane", "box", ...RUN], {}, 'There is no lane "box"'],
  ["an empty lane", ["exec", "--lane", "", ...RUN], {}, 'There is no lane ""'],
  ["the host, where the file has none", ["exec", "-l", "host", ...RUN], configOf({ type: "host" }), 'no lane "host"'],
  ["a missing file", ["exec", "--config", "no.yaml", ...RUN], {}, "no such file"],
  ["an empty --config", ["exec", "--config", "", ...RUN], {}, "must not be empty"],
  [
    "a bad file",
    ["exec", ...RUN],
    configOf({ tpye: "host" }),
    'execenv.json:1: lanes.a.tpye: Unknown key. Did you mean "type"?',
  ],
  ["two files", ["exec", ...RUN], { "execenv.yml": "", "execenv.json": "" }, "execenv.yml and execenv.json"],
  [
    "a lane that cannot start",
    ["exec", ...RUN],
    configOf({ type: "command", options: { argv: ["no-such"] } }),
    "no-such",
  ],
  ["an unusable cwd", ["exec", ...RUN], configOf({ type: "host", options: { cwd: "/no/such" } }), "/no/such"],
  [
    "an adapter that throws",
    ["exec", ...RUN],
    { ...configOf({ type: "x" }, { adapters: { x: "./x.mjs" } }), "x.mjs": crashing },
    "boom",
  ],
  ["no command", ["exec"], {}, "no command to run"],
  ["text and an argv", ["exec", "-c", "echo", "ran"], {}, "Put the text in quotes"],
  ["a misspelt flag", ["exec", "--lnae", "box", ...RUN], {}, "Did you mean --lane?"],
  ["a misspelt command", ["exce"], {}, "Did you mean exec?"],
  ["a flag with a line break", ["exec", "--a\nb"], {}, "--a\\nb"],
])("%s gives 125 and one line, and runs nothing", async ([, args, files, expected]) => {
  const run = await execenv(args, { files });
  expect(run).toMatchObject({ code: 125, stdout: "" });
  expect(run.stderr).toMatch(/^execenv: .*\n$/);
  expect(run.stderr).toContain(expected);
});

test("a configuration that is a dangling link is no reason to run on the host", async () => {
  expect(await inShell('ln -s gone execenv.yaml; "$BIN" exec -- echo ran')).toMatchObject({ code: 125, stdout: "" });
});

test.skipIf(!existsSync("/dev/full"))("output that cannot be written is our failure", async () => {
  const run = await inShell('"$BIN" exec -- echo lost >/dev/full');
  expect(run.code).toBe(125);
  expect(run.stderr).toContain("Cannot write to stdout: ENOSPC");
});

test("output that a file takes only in part is our failure", async () => {
  const run = await inShell(`ulimit -f 1; "$BIN" exec -- head -c 2000 /dev/zero >out`);
  expect(run).toMatchObject({ code: 125, stderr: expect.stringContaining("Cannot write to stdout: EFBIG") });
});

test("both outputs can share a file", async () => {
  expect((await inShell(`"$BIN" exec -c 'echo a; echo b >&2' >out 2>&1; sort out`)).stdout).toBe("a\nb\n");
});

test("input that cannot be read is our failure, and not an empty input", async () => {
  const run = await inShell('"$BIN" exec -- wc -c <.');
  expect(run).toMatchObject({ code: 125, stdout: "", stderr: expect.stringContaining("Cannot read stdin: EISDIR") });
});

test("a missing program gives 127", async () => {
  expect((await execenv(["exec", "--", "no-such-program"])).code).toBe(127);
});

test.for(["--help", "exec --help", "help conformance"])("%s gives examples", async (line) => {
  const run = await execenv(line.split(" "));
  expect(run).toMatchObject({ code: 0, stderr: "" });
  expect(run.stdout).toContain("Examples:\n  execenv ");
});

test("no arguments give the help on stderr, and 125", async () => {
  expect(await execenv([])).toMatchObject({ code: 125, stdout: "", stderr: expect.stringContaining("Usage:") });
});

test("--version gives the package's", async () => {
  const { version } = JSON.parse(readFileSync(new URL("../package.json", import.meta.url), "utf8"));
  expect(await execenv(["--version"])).toMatchObject({ code: 0, stdout: `${version}\n` });
});
