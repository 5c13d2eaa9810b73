import { join } from "node:path";
import { unwrap } from "@execenv/core";
import { expect, test } from "vitest";
import { createLanes, loadLanes } from "../src/index.ts";
import { configFileOf } from "../src/internal.ts";
import { closing, errorOf, folderWith, load, stdoutOf } from "./fixtures.ts";

/** A file whose lanes start at line 3. */
const file = (...lines) => `version: 1\nlanes:\n${lines.map((line) => `  ${line}\n`).join("")}`;
const settingsOf = async (content, options) => unwrap(closing(await load(content, options)).settings("a"));

test("mappings merge at any depth along a chain, and lists and scalars are replaced", async () => {
  const content = file(
    "a: { extends: b, options: { image: a, resources: { cpu: 2 } }, overridable: [env] }",
    "b: { extends: c, options: { resources: { pids: 64 } }, pool: { maxOpen: 2 } }",
    "c: { type: docker, options: { image: c, network: none, resources: { cpu: 1, memory: 1Gi } }, overridable: [cwd] }",
  );
  const lanes = closing(await load(content));
  expect(unwrap(lanes.settings("a"))).toEqual({
    type: "docker",
    options: { image: "a", network: "none", resources: { cpu: 2, memory: "1Gi", pids: 64 } },
    overridable: ["env"],
    pool: { maxOpen: 2 },
  });
  expect(unwrap(lanes.settings("c")).options.resources).toEqual({ cpu: 1, memory: "1Gi" });
});

test("an inherited variable keeps the characters that were typed, and null unsets a variable", async () => {
  const content = file(
    "b: { type: host, options: { env: { V: 1.10, W: 1.10, LANG: C } } }",
    "a: { extends: b, options: { env: { W: 2.50, LANG: null, PATH: /bin } } }",
  );
  const env = unwrap(await closing(await load(content)).open("a"));
  expect(await stdoutOf(env, "echo $V $W ${LANG-unset}")).toBe("1.10 2.50 unset\n");
});

test("null removes an inherited option or section", async () => {
  const content = file(
    "b: { type: docker, options: { image: b, user: me }, pool: { maxOpen: 1 } }",
    "a: { extends: b, options: { image: null, container: a }, pool: null }",
  );
  expect(await settingsOf(content)).toEqual({ type: "docker", options: { user: "me", container: "a" } });
});

test("a key that is left blank removes nothing", async () => {
  const base = "b: { type: docker, options: { network: none }, policy: { commands: deny } }";
  const child = (...lines) => file(base, "a:", "  extends: b", ...lines);
  expect((await settingsOf(child("  options:"))).options).toEqual({ network: "none" });
  expect(errorOf(await load(child("  policy:"))).message).toContain(":6: lanes.a.policy: Must be a mapping");
  expect(errorOf(await load(child("  options:", "    network:"))).message).toContain(
    ":7: lanes.a.options.network: Must be",
  );
});

test("an inherited policy guards the lane", async () => {
  const lanes = closing(await load(file("b: { type: host, policy: { commands: deny } }", "a: { extends: b }")));
  expect(errorOf(await unwrap(await lanes.open("a")).exec("true")).code).toBe("policy_denied");
});

test("a policy's deny and readOnly add to the inherited ones, unless null removes those", async () => {
  const base = "b: { type: host, policy: { commands: deny, roots: [b], deny: [1.10, 2.0], readOnly: true } }";
  const policyOf = async (policy) => (await settingsOf(file(base, `a: { extends: b, policy: ${policy} }`))).policy;
  expect(await policyOf("{ roots: [a], deny: [own], readOnly: [.git] }")).toEqual({
    commands: "deny",
    roots: ["a"],
    deny: ["own", "1.10", "2.0"],
    readOnly: true,
  });
  expect(await policyOf("{ deny: null, readOnly: false }")).toEqual({
    commands: "deny",
    roots: ["b"],
    readOnly: false,
  });
});

test("the base may be named by a variable", async () => {
  const content = file('a: { extends: "${BASE}" }', "b: { type: adb }");
  expect(await settingsOf(content, { variables: { BASE: "b" } })).toEqual({ type: "adb" });
});

test.each([
  [["a: { extends: a }"], ":3: lanes.a.extends: The lanes extend each other in a circle: a → a."],
  [
    ["z: { extends: a }", "a: { extends: b }", "b: { extends: a }"],
    ":5: lanes.b.extends: The lanes extend each other in a circle: a → b → a.",
  ],
  [
    ["base: { type: host }", "a: { extends: bsae }"],
    ':4: lanes.a.extends: There is no lane "bsae". Did you mean "base"?',
  ],
  [["a: { extends: constructor }"], ':3: lanes.a.extends: There is no lane "constructor".'],
  [
    ["a: { extends: x-base }"],
    ':3: lanes.a.extends: There is no lane "x-base". To extend an x- key, give it an anchor',
  ],
  [["a: { extends: [b] }"], ":3: lanes.a.extends: Must be the name of a lane, or a mapping, not a list."],
  [["a: { extends: b }", "b: host"], ":4: lanes.b: Must be a mapping"],
  [["a: { extends: {} }"], ":3: lanes.a.type: Missing."],
  [
    ["a: { extends: b, type: host }", "b: { type: ssh, options: { host: b } }"],
    ":4: lanes.a.options.host: Unknown key.",
  ],
  [
    ["b: { type: ssh, options: { host: b } }", "a: { extends: b, options: { prot: 1 } }"],
    ":4: lanes.a.options.prot: Unknown key.",
  ],
])("the lanes %j are refused at the line of the mistake", async (lines, expected) => {
  expect(errorOf(await load(file(...lines))).message).toContain(`execenv.yaml${expected}`);
});

test("an inherited value that the adapter refuses gets the base's line at open", async () => {
  const content = file(
    "b: { type: ssh, options: { host: 127.0.0.1, port: 70000 } }",
    "a: { extends: b, options: { cwd: / } }",
  );
  expect(errorOf(await closing(await load(content)).open("a")).message).toContain(":3: lanes.a.options.port: ");
});

test.each([
  ["in order", (lanes) => lanes],
  ["in reverse", (lanes) => lanes.toReversed()],
])("a chain of 5,000 lanes, %s, is refused", (_, order) => {
  const chain = Array.from({ length: 5000 }, (_, n) => [
    `l${n}`,
    n === 0 ? { type: "host" } : { extends: `l${n - 1}` },
  ]);
  const { message } = errorOf(createLanes({ version: 1, lanes: Object.fromEntries(order(chain)) }));
  expect(message).toContain("More than 100 lanes extend each other");
});

test("extends cannot blow a small configuration up", () => {
  const env = Object.fromEntries(Array.from({ length: 10_000 }, (_, n) => [`V${n}`, ""]));
  const children = Array.from({ length: 10_000 }, (_, n) => [`l${n}`, { extends: "b", options: { env: { A: "" } } }]);
  const lanes = { b: { type: "host", options: { env } }, ...Object.fromEntries(children) };
  expect(errorOf(createLanes({ version: 1, lanes })).message).toContain("more than 1000000 values");
});

test("the command's checks see the mounts, paths and secret variables that a lane inherits", async () => {
  const content = `x-unused: \${UNUSED}
x-box: &box { type: docker, options: { mounts: [{ type: bind, source: src, target: /a }], env: { A: "\${WORD}" } } }
${file('a: { extends: *box, options: { image: "${IMAGE}" } }', "k: { extends: { type: k8s, options: { kubeconfig: kube } } }")}`;
  const folder = folderWith({ "execenv.yaml": content });
  const variables = { WORD: "hunter2", IMAGE: "node", UNUSED: "hunter3" };
  const source = configFileOf(closing(await loadLanes(join(folder, "execenv.yaml"), { variables })));
  expect(source.writableFolders("a")).toEqual([join(folder, "src")]);
  expect(source.pathsRead()).toEqual([join(folder, "execenv.yaml"), join(folder, "kube")]);
  expect(source.variables()).toEqual({ public: ["IMAGE"], secret: ["WORD"] });
});
