import { join } from "node:path";
import { inspect } from "node:util";
import { ConfigError } from "@execenv/core";
import { expect, test } from "vitest";
import { createLanes, loadLanes } from "../src/index.ts";
import { closing, errorOf, folderWith, laneFile, load } from "./fixtures.ts";

const lane = (...lines) => `version: 1\nlanes:\n  a:\n${lines.map((line) => `    ${line}\n`).join("")}`;

test.each([
  ["a misspelt top key", "version: 1\nlnaes: {}", ':2: lnaes: Unknown key. Did you mean "lanes"?'],
  ["a misspelt lane key", lane("tpye: host"), ':4: lanes.a.tpye: Unknown key. Did you mean "type"?'],
  ["a key like no other", lane("type: host", "zzz: 1"), ":5: lanes.a.zzz: Unknown key. The keys are type, options,"],
  ["a misspelt type", lane("type: shh"), ':4: lanes.a.type: Unknown type "shh". Did you mean "ssh"?'],
  [
    "no type",
    lane("options: {}"),
    ":3: lanes.a.type: Missing. It must be one of host, ssh, docker, k8s, e2b, adb, device, command.",
  ],
  ["an option beside its type", lane("type: ssh", "host: b"), ':5: lanes.a.host: Unknown key here. It belongs under "'],
  [
    "a misspelt option",
    laneFile("ssh", "host: b", "prot: 22"),
    ':7: lanes.a.options.prot: Unknown key. Did you mean "port"',
  ],
  ["a missing option", laneFile("ssh", "port: 22"), ":5: lanes.a.options.host: Missing."],
  ["text for a number", laneFile("ssh", "host: b", "port: ssh"), ":7: lanes.a.options.port: Must be a number, not a"],
  [
    "a number for text",
    laneFile("ssh", "host: b", "password: 007"),
    ":7: lanes.a.options.password: Must be a string, not a number. Put it in quotes.",
  ],
  [
    "yes for true",
    laneFile("host", "inheritEnv: yes"),
    ":6: lanes.a.options.inheritEnv: Must be true or false, or a list",
  ],
  ["text for an argv", laneFile("command", "argv: ssh b"), ":6: lanes.a.options.argv: Must be a list"],
  [
    "a mapping in an argv",
    laneFile("command", "argv:", "- ssh", "- a: b"),
    ":8: lanes.a.options.argv.1: Must be a string",
  ],
  [
    "a negative timeout",
    laneFile("host", "execTimeoutMs: -1"),
    ":6: lanes.a.options.execTimeoutMs: It must be a positive",
  ],
  [
    "a logger",
    laneFile("host", "logger: { level: debug }"),
    ":6: lanes.a.options.logger: Must be an object given in code",
  ],
  ["a variable left empty", laneFile("host", "env:", "  A:"), ":7: lanes.a.options.env.A: Has no value."],
  [
    "a misspelt overridable",
    lane("type: host", "overridable: [cdw]"),
    ':5: lanes.a.overridable.0: Unknown option "cdw". Did you mean "cwd"?',
  ],
  [
    "a misspelt default",
    `defaultLane: b\n${lane("type: host")}`,
    ':1: defaultLane: There is no lane "b". Did you mean "a"?',
  ],
  [
    "a URL for an adapter",
    `adapters: { x: "data:text/javascript," }\n${lane("type: host")}`,
    ":1: adapters.x: Must be the name",
  ],
  ["no lanes", "version: 1\nlanes:", ":2: lanes: There must be a lane"],
  ["a list of lanes", "version: 1\nlanes: [a]", ":2: lanes: Must be a mapping"],
  ["nothing", "", ':1: version: Missing. Add "version: 1".'],
  ["a key twice", lane("type: ssh", "type: host"), ":5: The key type is here for the second time."],
  ["a tab", "version: 1\nlanes:\n\ta: { type: host }", ":3: YAML does not allow tabs"],
  ["a no-break space", "version: 1\nlanes:\n\u00a0\u00a0a: { type: host }", ":3: There is a no-break"],
  ["a no-break space after a colon", "version:\u00a01\nlanes: {}", ":1: There is a no-break"],
  ["a fence", `\`\`\`yaml\n${lane("type: host")}\`\`\``, ":1: This is a fence from Markdown."],
  [
    "a variable of the wrong kind",
    laneFile("ssh", "host: b", "port: ${PATH}"),
    ":7: lanes.a.options.port: Must be a number, not a string. It comes from the variable PATH.",
  ],
  ["typographic quotes", laneFile("ssh", "host: “b”"), ":6: These are typographic quotes."],
  [
    "a bare variable in braces",
    lane("type: ssh", "options: { host: ${HOME} }"),
    ":5: Inside { } or [ ], a variable needs quotes",
  ],
  ["two documents", `${lane("type: host")}---\nversion: 1`, ":5: A second document"],
  ["an alias inside its anchor", "version: 1\nlanes: &a\n  b: *a", ":3: An alias is inside its own anchor."],
  ["Latin-1", Buffer.from(laneFile("host", "cwd: /café"), "latin1"), ":6: This is not text in UTF-8"],
  [
    "a fault in a merged mapping",
    "version: 1\nlanes:\n  a: &a\n    type: ssh\n    options: { host: b }\n  b: { <<: *a, type: host }",
    ":5: lanes.b.options.host: Unknown key.",
  ],
])("a file with %s is refused with its line", async (_, content, expected) => {
  const error = errorOf(await load(content));
  expect(error).toBeInstanceOf(ConfigError);
  expect(error.code).toBe("config.invalid");
  expect(error.message).toContain(`execenv.yaml${expected}`);
});

test.each([
  [
    "a misspelt key",
    '{\n"version": 1,\n"lanes": {\n"a": {"tpye": "host"}}}',
    ':4: lanes.a.tpye: Unknown key. Did you mean "type"?',
  ],
  ["a key twice", '{\n"version": 1,\n"version": 1}', ":3: The key version is here for the second time."],
  ["a missing comma", '{\n"version": 1\n"lanes": {}}', ":2: This is not JSON."],
  ["a comment", '{\n// lanes\n"version": 1}', ":2: This is not JSON."],
])("JSON with %s is refused with its line", async (_, content, expected) => {
  expect(errorOf(await load(content, {}, "execenv.json")).message).toContain(`execenv.json${expected}`);
});

test("a newer version is reported before the keys that only it knows", async () => {
  const error = errorOf(await load("stores: {}\nversion: 2"));
  expect(error).toMatchObject({ code: "config.newer_version", key: ["version"] });
  expect(error.message).toContain(":2: version: This execenv reads version 1, not 2.");
});

test.each([
  ["pool:", "pool", "Must be a mapping"],
  ["pool: { wram: 2 }", "pool.wram", 'Did you mean "warm"?'],
  ["pool: { maxOpen: 0 }", "pool.maxOpen", "at least 1"],
  ["pool: { warm: 1.5 }", "pool.warm", "whole number"],
  ["snapshots: {}", "snapshots.store", "Missing"],
  ["snapshots: { store: gs://a/b }", "snapshots.store", "s3://bucket/prefix"],
  ["snapshots: { store: s3:/a }", "snapshots.store", "s3://bucket/prefix"],
  ["snapshots: { store: s3://a/../b }", "snapshots.store", "must start with a letter"],
  ["snapshots: { store: s3://key:hunter2@a }", "snapshots.store", "must start with a letter"],
  ["snapshots: { store: here, region: eu }", "snapshots.region", "this one is a folder"],
  ["snapshots: { store: here, keep: 0 }", "snapshots.keep", "from 1 to 1000"],
  ['snapshots: { store: here, exclude: ["[a"] }', "snapshots.exclude", "malformed"],
  ["snapshots: { store: s3://a, endpoint: http://s3.invalid }", "snapshots.endpoint", "allowHttp: true"],
  ["snapshots: { store: s3://a, endpoint: https://u:hunter2@s3.invalid }", "snapshots.endpoint", "no user name"],
  ["snapshots: { store: s3://a, secretAccessKey: hunter2 }", "snapshots.accessKeyId", "both halves"],
  ["cache: {}", "cache", "Only a docker or k8s lane"],
  ["scratchpad: no", "scratchpad", "true or false"],
])("%s is refused at its key", async (line, key, expected) => {
  const error = errorOf(await load(lane("type: host", line), { variables: {} }));
  expect(error.key).toEqual(["lanes", "a", ...key.split(".")]);
  expect(error.message).toContain(expected);
  expect(error.message).not.toContain("hunter2");
});

test("an option that only the adapter can judge gets its line at open", async () => {
  const lanes = closing(await load(laneFile("ssh", "host: 127.0.0.1", "port: 70000")));
  const error = errorOf(await lanes.open());
  expect(error).toMatchObject({ code: "config.invalid", key: ["lanes", "a", "options", "port"] });
  expect(error.message).toMatch(/execenv\.yaml:7: lanes\.a\.options\.port: .*65535/);
});

test.each([
  "password: *hunter2",
  "password: !hunter2",
  "password: |hunter2",
  "password: @hunter2",
  'password: "\\hunter2"',
  'password: "hunter2',
  "password: hunter2: x",
  "password:hunter2",
  "password: [hunter2]",
  "password: ${hunter2!}",
  "pasword: hunter2",
  "password=hunter2: x",
  "env: { A: a,hunter2 }",
  "env: { A:hunter2 }",
  "env: [A=hunter2]",
  "port: hunter2",
  "port: ${SECRET}",
  "homeDir: ${SECRET}",
])("no secret is in the error for `%s`", async (line) => {
  const error = errorOf(await load(laneFile("ssh", "host: b", line), { variables: { SECRET: "hunter2" } }));
  expect(inspect(error)).not.toContain("hunter2");
});

test("a file that cannot be read is named, with the cause", async () => {
  const folder = folderWith({ "big.yaml": "#".repeat(2 ** 20 + 1) });
  const causes = {
    [join(folder, "no.yaml")]: "no such file",
    [folder]: "is a directory",
    [join(folder, "big.yaml")]: "1 MiB",
  };
  for (const [path, cause] of Object.entries(causes)) {
    const error = errorOf(await loadLanes(path));
    expect(error.code).toBe("config.unreadable");
    expect(error.message).toContain(path);
    expect(error.message).toContain(cause);
  }
});

test("aliases cannot blow a small file up", async () => {
  const levels = Array.from({ length: 30 }, (_, n) => `a${n + 1}: &a${n + 1} [*a${n}, *a${n}, *a${n}]`);
  expect(errorOf(await load(["a0: &a0 [x]", ...levels].join("\n"))).message).toContain("expand too far");
});

test("a key cannot forge a line of the message", async () => {
  expect(errorOf(await load('version: 1\n"\\e[2Jx": 1')).message).toContain("\\u001b[2Jx");
});

test("bad arguments are answered, and not thrown", async () => {
  const config = { version: 1, lanes: { a: { type: "host" } } };
  expect(errorOf(await loadLanes("")).message).toContain("must not be empty");
  expect(errorOf(createLanes("execenv.yaml")).message).toContain("Must be a mapping");
  expect(errorOf(createLanes(config, { adaptors: {} })).message).toContain('Did you mean "adapters"?');
  expect(errorOf(createLanes(config, { adapters: { x: () => {} } })).message).toContain("defineAdapter");
  expect(errorOf(createLanes(config, { onEvent: 1 })).message).toContain("must be a function");
  expect(errorOf(createLanes({ version: 1, lanes: { a: { tpye: "host" } } })).key).toEqual(["lanes", "a", "tpye"]);
});
