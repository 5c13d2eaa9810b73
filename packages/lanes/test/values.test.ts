import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { inspect } from "node:util";
import { unwrap } from "@execenv/core";
import { expect, test, vi } from "vitest";
import { builtInTypes } from "../src/adapters/built-in.ts";
import { createLanes, defineAdapter, loadLanes } from "../src/index.ts";
import { closing, errorOf, folderWith, laneFile, load, recorder, stdoutOf } from "./fixtures.ts";

/** What an adapter gets from a file. */
async function optionsOf(content, { variables = {}, schema = {}, name = "execenv.yaml" } = {}) {
  const { received, adapters } = recorder(schema);
  unwrap(await closing(await load(content, { variables, adapters }, name)).open("a"));
  return received[0];
}

const sample = laneFile("spy", "init: |", "  é", "  😀");
const json = JSON.stringify({ version: 1, lanes: { a: { type: "spy", options: { init: "é\n😀\n" } } } }, null, "\t");

test.each([
  ["a byte order mark", (text) => `\ufeff${text}`],
  ["CRLF", (text) => text.replaceAll("\n", "\r\n")],
  ["CR", (text) => text.replaceAll("\n", "\r")],
  ["UTF-16", (text) => Buffer.from(`\ufeff${text}`, "utf16le")],
  ["UTF-16 without a mark", (text) => Buffer.from(text, "utf16le")],
  ["big-endian UTF-16", (text) => Buffer.from(`\ufeff${text}`, "utf16le").swap16()],
])("YAML and JSON mean the same with %s", async (_, save) => {
  expect(await optionsOf(save(sample))).toEqual({ init: "é\n😀\n" });
  expect(await optionsOf(save(json), { name: "execenv.json" })).toEqual({ init: "é\n😀\n" });
});

test.each([
  ["${A}", "a"],
  ["<${A}${A}>", "<aa>"],
  ["${EMPTY}", ""],
  ["${A:-other}", "a"],
  ["${EMPTY:-other}", "other"],
  ["${UNSET:-x y}", "x y"],
  ["${UNSET:-}", ""],
  ["$${A} $A $$ $(pwd)", "${A} $A $$ $(pwd)"],
  ["${TRICKY}", '${A} $& "\ntype: host'],
])("the value %s becomes %j", async (written, expected) => {
  const variables = { A: "a", EMPTY: "", TRICKY: '${A} $& "\ntype: host' };
  expect(await optionsOf(laneFile("spy", `x: ${written}`), { variables })).toEqual({ x: expected });
});

test("keys and comments are not expanded, and values at any depth are", async () => {
  const file = laneFile("spy", "# ${UNSET}", '${A}: { list: ["${A}"] }');
  expect(await optionsOf(file, { variables: { A: "a" } })).toEqual({ "${A}": { list: ["a"] } });
});

test.each([
  ["${UNSET}", "The variable UNSET is not set."],
  ["${constructor}", "The variable constructor is not set."],
  ["${A", "neither"],
  ["${A%x}", "neither"],
  ["${UNSET:-${A}}", "neither"],
])("the value %s is an error at load", async (written, expected) => {
  const { message } = errorOf(await load(laneFile("host", `init: ${written}`), { variables: { A: "a" } }));
  expect(message).toContain(":6: lanes.a.options.init: ");
  expect(message).toContain(expected);
});

test("a variable gives a number or a boolean only where the option is one", async () => {
  const schema = { options: { port: "number", fast: "boolean", password: "string" } };
  const file = laneFile("spy", "port: ${N}", "fast: ${NO}", "password: ${N}", "execTimeoutMs: ${N}");
  const options = await optionsOf(file, { schema, variables: { N: "022", NO: "false" } });
  expect(options).toEqual({ port: 22, fast: false, password: "022", execTimeoutMs: 22 });
});

test("variables and arguments are the characters that were typed", async () => {
  const file = laneFile("spy", "env: &env { V: 1.10, MODE: 007, ON: true, GONE: null }", "argv: [ssh, -p, 0x16]");
  expect(await optionsOf(file, { schema: { options: { argv: "argv" } } })).toEqual({
    env: { V: "1.10", MODE: "007", ON: "true", GONE: null },
    argv: ["ssh", "-p", "0x16"],
  });
});

test("lanes share options through anchors and merges", async () => {
  const file = `version: 1
lanes:
  b: { type: spy, options: &shared { env: { V: 1.10 }, cwd: /b } }
  a: { type: spy, options: { <<: *shared, cwd: /a } }`;
  expect(await optionsOf(file)).toEqual({ env: { V: "1.10" }, cwd: "/a" });
});

test("an adapter's error names a variable in place of its value", async () => {
  const create = ({ token }) => {
    throw new Error(`Bad token ${token}, or ${JSON.stringify(token)}`);
  };
  const options = { variables: { TOKEN: 'hunter"2' }, adapters: { x: defineAdapter({ create }) } };
  const error = errorOf(await closing(await load(laneFile("x", "token: ${TOKEN}"), options)).open());
  expect(error.message).toContain('Bad token ${TOKEN}, or "${TOKEN}"');
  expect(inspect(error)).not.toContain("hunter");
});

test("local paths start at the file's folder, and the target's paths are left alone", async () => {
  const file = laneFile("spy", "key: k", "keys: [../k, ~/k, /k]", "argv: [./enter, ./x]", "cwd: app");
  const folder = folderWith({ "etc/execenv.yaml": file });
  const { received, adapters } = recorder({ options: { key: "localPath", keys: "localPaths", argv: "argv" } });
  unwrap(await closing(await loadLanes(pathToFileURL(join(folder, "etc/execenv.yaml")), { adapters })).open());
  expect(received[0]).toEqual({
    key: join(folder, "etc/k"),
    keys: [join(folder, "k"), "~/k", "/k"],
    argv: [join(folder, "etc/enter"), "./x"],
    cwd: "app",
  });
});

test("a host's cwd starts at the file's folder, or in its workspace if it has one", async () => {
  const baseDir = folderWith({ "app/f": "" });
  const lanes = {
    plain: { type: "host", options: { cwd: "app" } },
    own: { type: "host", options: { workspaceBase: "work", cwd: "." } },
  };
  const opened = closing(createLanes({ version: 1, lanes }, { baseDir }));
  expect(await stdoutOf(unwrap(await opened.open("plain")), "pwd")).toBe(`${baseDir}/app\n`);
  expect(await stdoutOf(unwrap(await opened.open("own")), "pwd")).toContain(`${baseDir}/work/`);
});

test("an object means what a file means, and its live values are handed on", async () => {
  const { received, adapters } = recorder();
  const [logger, key] = [{ warn() {} }, Buffer.from("${A}")];
  const config = { version: 1, lanes: { a: { type: "spy", options: { x: "${A}", logger, key, cwd: undefined } } } };
  unwrap(await closing(createLanes(config, { adapters, variables: { A: "a" }, logger: console })).open());
  expect(received[0]).toStrictEqual({ x: "a", logger, key });
  expect(received[0].logger).toBe(logger);
});

test("the fields of a Docker lane's options take variables, and a bind mount starts at the file's folder", async () => {
  const text = laneFile(
    "docker",
    'resources: { pids: "${PIDS}", memory: 1Gi }',
    'mounts: [{ type: bind, source: src, target: /a, readOnly: "${YES}" }, { type: volume, source: src, target: /b }]',
  );
  const folder = folderWith({ "execenv.yaml": text });
  const { docker } = builtInTypes;
  const { received, adapters } = recorder();
  vi.spyOn(docker, "load").mockResolvedValueOnce({ ...docker.declaration, create: adapters.spy.create });
  unwrap(await closing(await loadLanes(`${folder}/execenv.yaml`, { variables: { PIDS: "128", YES: "true" } })).open());
  expect(received).toEqual([
    {
      resources: { pids: 128, memory: "1Gi" },
      mounts: [
        { type: "bind", source: `${folder}/src`, target: "/a", readOnly: true },
        { type: "volume", source: "src", target: "/b" },
      ],
    },
  ]);
});
