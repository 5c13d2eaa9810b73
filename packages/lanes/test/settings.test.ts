import { join } from "node:path";
import { unwrap } from "@execenv/core";
import { commonOptionRules, objectOf, required, rules } from "@execenv/core/adapter";
import { expect, test } from "vitest";
import { builtInTypes } from "../src/adapters/built-in.ts";
import { createLanes, loadLanes } from "../src/index.ts";
import { closing, errorOf, folderWith, laneFile, load, recorder } from "./fixtures.ts";

const settingsOf = async (content, options) => unwrap(closing(await load(content, options)).settings("a"));
const optionsOf = async (content, options) => (await settingsOf(content, options)).options;

test.each([
  ["250", 250],
  ["250ms", 250],
  ["1.1s", 1100],
  ["5m", 300_000],
  [".5h", 1_800_000],
  ["2d", 172_800_000],
  ["${TIME}", 90_000],
])("the duration %s is %d ms", async (written, execTimeoutMs) => {
  const file = laneFile("host", `execTimeoutMs: ${written}`);
  expect(await optionsOf(file, { variables: { TIME: "90s" } })).toEqual({ execTimeoutMs });
});

test("a duration with a unit bounds a command", async () => {
  const env = unwrap(await closing(await load(laneFile("host", "execTimeoutMs: 0.2s"))).open());
  expect(errorOf(await env.exec("sleep 30")).code).toBe("timeout");
});

test("a lane's snapshots take sizes and times with units", async () => {
  const file = `${laneFile("host")}    snapshots: { store: /store, maxBytes: 2Gi, leaseMs: 2m }`;
  expect((await settingsOf(file)).snapshots).toEqual({ store: "/store", maxBytes: 2 * 1024 ** 3, leaseMs: 120_000 });
});

test.each([
  ["execTimeoutMs: 5min", "Must be a number of milliseconds, or a time such as 500ms, 90s, 5m, 2h or 7d."],
  ["execTimeoutMs: 5M", "or a time such as"],
  ["execTimeoutMs: -5m", "or a time such as"],
  ["execTimeoutMs: 0s", "It must be a positive"],
])("%s is refused at load", async (line, expected) => {
  const { message } = errorOf(await load(laneFile("host", line)));
  expect(message).toContain(":6: lanes.a.options.execTimeoutMs: ");
  expect(message).toContain(expected);
});

test.each(["docker", "k8s", "e2b"])(
  "network: false means none on %s, and true is refused with advice",
  async (type) => {
    expect(await optionsOf(laneFile(type, "network: false"))).toEqual({ network: "none" });
    expect(await optionsOf(laneFile(type, "network: ${NET:-false}"), { variables: {} })).toEqual({ network: "none" });
    expect(errorOf(await load(laneFile(type, "network: true"))).message).toMatch(
      /:6: .*Leave it out for the default\.$/,
    );
  },
);

test.each([
  ["docker", ["resources:", "  memroy: 1Gi"], 'resources.memroy: Unknown key. Did you mean "memory"?'],
  ["k8s", ["resources:", "  memroy: 1Gi"], 'resources.memroy: Unknown key. Did you mean "memory"?'],
  ["docker", ["auth:", "  pasword: hunter2"], 'auth.pasword: Unknown key. Did you mean "password"?'],
  ["docker", ["mounts:", "- { type: volume, tagret: /a }"], 'mounts.0.tagret: Unknown key. Did you mean "target"?'],
  ["docker", ["mounts:", "- { type: bidn }"], 'mounts.0.type: Unknown type "bidn". Did you mean "bind"?'],
  ["docker", ["mounts:", "- { tpye: bind }"], 'mounts.0.tpye: Unknown key. Did you mean "type"?'],
  ["docker", ["mounts:", "- ./a:/b"], 'mounts.0: Must be a mapping with a "type", not a string.'],
  [
    "docker",
    ["createOptions:", "  HostConfig: { Memroy: 1 }"],
    'createOptions.HostConfig.Memroy: Unknown key. Did you mean "Memory"?',
  ],
  [
    "docker",
    ["createOptions:", "  ShmSize: 1"],
    'createOptions.ShmSize: Unknown key here. It belongs under "HostConfig".',
  ],
  ["docker", ["image: a", "memory: 1Gi"], 'memory: Unknown key here. It belongs under "resources".'],
  ["docker", ["network: none", "Image: a"], 'Image: Unknown key. Did you mean "image"?'],
  ["k8s", ["podTemplate:", "  spce: {}"], 'podTemplate.spce: Unknown key. Did you mean "spec"?'],
])("a nested mistake on %s, %j, is found at load, with its key and line", async (type, lines, expected) => {
  expect(errorOf(await load(laneFile(type, ...lines))).message).toContain(
    `execenv.yaml:7: lanes.a.options.${expected}`,
  );
});

test("a key at the top that starts with x- is ignored, and can hold an anchor", async () => {
  const anchors = "x-unused: ${UNSET}\nx-base: &base { type: host, options: { shell: sh } }\n";
  const settings = await settingsOf(`${anchors}version: 1\nlanes: { a: *base }`, { variables: {} });
  expect(settings).toEqual({ type: "host", options: { shell: "sh" } });
  expect(errorOf(await load(`${laneFile("host")}    x-note: 1`)).message).toContain("lanes.a.x-note: Unknown key.");
});

test.each(["*base", "{ <<: *base }", "{ extends: *base }"])("150 lanes may share one anchor, as %s", async (lane) => {
  const lanes = Array.from({ length: 150 }, (_, index) => `  l${index}: ${lane}\n`).join("");
  const loaded = closing(await load(`version: 1\nx-base: &base { type: host, options: { cwd: / } }\nlanes:\n${lanes}`));
  expect(loaded.names).toHaveLength(150);
  expect(unwrap(loaded.settings("l149"))).toEqual({ type: "host", options: { cwd: "/" } });
});

test("the settings show that a YAML merge has replaced the base's options", async () => {
  const base = "version: 1\nx-base: &base { type: docker, options: { network: none } }\nlanes:\n";
  expect(await optionsOf(`${base}  a: { <<: *base, options: { image: a } }`)).toEqual({ image: "a" });
  expect(await optionsOf(`${base}  a: { extends: *base, options: { image: a } }`)).toEqual({
    network: "none",
    image: "a",
  });
});

test("the settings have resolved variables and local paths", async () => {
  const folder = folderWith({
    "execenv.yaml": `${laneFile("ssh", "host: ${TO}", "identityFile: key")}    snapshots: { store: s }`,
  });
  const lanes = closing(await loadLanes(join(folder, "execenv.yaml"), { variables: { TO: "build-1" } }));
  expect(unwrap(lanes.settings())).toEqual({
    type: "ssh",
    options: { host: "build-1", identityFile: join(folder, "key") },
    snapshots: { store: join(folder, "s") },
  });
  expect(errorOf(lanes.settings("b")).code).toBe("config.unknown_lane");
});

test.each([
  [
    "ssh",
    ["host: b", "password: hunter2", "passphrase: ${WORD}"],
    { host: "b", password: "<hidden>", passphrase: "<hidden>" },
  ],
  ["ssh", ["host: ${WORD}", "password: ${WORD}"], { host: "${WORD}", password: "<hidden>" }],
  ["ssh", ["host: me:hunter2@b", 'identityFile: "a\\nhunter2"'], { host: "<invalid>", identityFile: "<invalid>" }],
  [
    "host",
    ["env: { A: hunter2, B: null }", "init: echo hunter2"],
    { env: { A: "<hidden>", B: null }, init: "<hidden>" },
  ],
  ["command", ["argv: [login, hunter2]"], { argv: ["<hidden>", "<hidden>"] }],
  ["docker", ['labels: { a: "x ${MY_TOKEN}" }'], { labels: { a: "x ${MY_TOKEN}" } }],
  ["docker", ["auth: { username: a, password: hunter2 }"], { auth: { username: "<hidden>", password: "<hidden>" } }],
  ["docker", ["createOptions: { Env: [A=hunter2], Tty: true }"], { createOptions: { Env: ["<hidden>"], Tty: true } }],
  ["device", ["hub: https://me:hunter2@hub.test", "token: hunter2"], { hub: "<invalid>", token: "<hidden>" }],
  ["spy", ["region: eu", "key: hunter2", "pin: 1234"], { region: "eu", key: "<hidden>", pin: "<hidden>" }],
  ["spy", ["context: https://me:hunter2@a.test"], { context: "<hidden>" }],
  ["spy", ["endpoint: https://a.test/?key=hunter2"], { endpoint: "<hidden>" }],
  ["docker", ["labels: { a: https://me:hunter2@a.test, b: c }"], { labels: { a: "<hidden>", b: "c" } }],
  [
    "ssh",
    ["host: b", "port: ${SECRET_PIN}", 'identityFile: ["${SECRET_KEY}", /key]'],
    { host: "b", port: "<hidden>", identityFile: ["<hidden>", "/key"] },
  ],
])("the settings of %s hide the secrets in %j", async (type, lines, expected) => {
  const variables = { WORD: "hunter2", MY_TOKEN: "hunter2", SECRET_PIN: "4711", SECRET_KEY: "a//hunter2" };
  const options = { variables, adapters: recorder().adapters };
  expect(await optionsOf(laneFile(type, ...lines), options)).toEqual(expected);
});

test("the settings hide a store's key, live objects, and objects that contain themselves", () => {
  const loop = {};
  loop.again = loop;
  const snapshots = { store: "s3://a", accessKeyId: "id", secretAccessKey: "hunter2" };
  const a = { type: "spy", options: { logger: console, key: Buffer.from("hunter2"), loop }, snapshots };
  const lanes = closing(createLanes({ version: 1, lanes: { a } }, { adapters: recorder().adapters, variables: {} }));
  expect(unwrap(lanes.settings())).toEqual({
    type: "spy",
    options: { logger: "<hidden>", key: "<hidden>", loop: { again: { again: "<hidden>" } } },
    snapshots: { store: "s3://a", accessKeyId: "<hidden>", secretAccessKey: "<hidden>" },
  });
});

test("every built-in option whose name suggests a secret is marked as one", () => {
  const options = Object.values(builtInTypes).flatMap(({ declaration }) => Object.entries(declaration.options));
  const suspects = options.filter(([name]) =>
    /(token|secret|password|passphrase|auth|credentials?|[ei]key)$/i.test(name),
  );
  expect(suspects.length).toBeGreaterThan(5);
  expect(suspects.filter(([, rule]) => !rule.secret).map(([name]) => name)).toEqual([]);
});

test("a third party's rules read its options from a file, and check them", async () => {
  const limits = objectOf({ disk: rules.size, idleMs: rules.duration });
  const { received, adapters } = recorder({
    options: { ...commonOptionRules, zone: required(rules.text), limits, ttl: "duration" },
  });
  const open = async (...lines) => closing(await load(laneFile("spy", ...lines), { adapters })).open();
  unwrap(await open("zone: eu", "limits: { disk: 1Ki, idleMs: 1m }", "ttl: 1s"));
  expect(received).toEqual([{ zone: "eu", limits: { disk: 1024, idleMs: 60_000 }, ttl: 1000 }]);
  expect(errorOf(await open('zone: ""')).message).toMatch(/:6: lanes\.a\.options\.zone: .*must not be empty/);
  expect(errorOf(await load(laneFile("spy"), { adapters })).message).toContain("options.zone: Missing.");
});
