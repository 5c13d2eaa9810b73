import { join } from "node:path";
import { unwrap } from "@execenv/core";
import { checkPath } from "@execenv/guard";
import { expect, test } from "vitest";
import { closing, errorOf, folderWith, load } from "./fixtures.ts";

/** A file whose one lane has its policy's keys from line 6 on. */
const withPolicy = (...lines) =>
  `version: 1\nlanes:\n  a:\n    type: host\n    policy:\n${lines.map((line) => `      ${line}\n`).join("")}`;

test("a policy guards the envs of open and of factory, by the target's paths", async () => {
  const folder = folderWith({ "ws/f": "in", "ws/.env": "secret", "ws/vendor/v": "", "out/f": "out" });
  const policy = withPolicy("roots: [.]", 'deny: ["**/.env"]', "readOnly: [vendor]", "commands: ${COMMANDS}");
  const file = `${policy}    options: { cwd: "${join(folder, "ws")}" }\n`;
  const lanes = closing(await load(file, { variables: { COMMANDS: "deny" } }));
  await using made = unwrap(await lanes.factory())();
  for (const env of [unwrap(await lanes.open()), made]) {
    expect(unwrap(await env.readTextFile("f"))).toBe("in");
    expect(errorOf(await env.readTextFile("../out/f")).reason).toBe("outside_roots");
    expect(errorOf(await env.writeFile("vendor/v", "x")).reason).toBe("read_only");
    expect(errorOf(await env.exec("true")).code).toBe("policy_denied");
    expect(unwrap(await checkPath(env, ".env"))).toMatchObject({ allowed: false, rule: "**/.env" });
    expect(env.supports("guarded")).toBe(true);
  }
});

test("open cannot lift a policy", async () => {
  const lanes = closing(await load(withPolicy("commands: deny")));
  expect(errorOf(await lanes.open("a", { options: { policy: { commands: "allow" } } })).code).toBe(
    "config.not_overridable",
  );
});

test.each([
  ["nothing", [], ":5: lanes.a.policy: Must be a mapping"],
  ["no commands", ["roots: [/w]"], ":5: lanes.a.policy.commands: Missing."],
  [
    "another word for commands",
    ["roots: [/w]", "commands: yes"],
    ':7: lanes.a.policy.commands: guardEnv: Option "commands" must be "allow" or "deny"',
  ],
  [
    "a misspelt key",
    ["commands: deny", "readonly: true"],
    ':7: lanes.a.policy.readonly: Unknown key. Did you mean "readOnly"?',
  ],
  ["roots left empty", ["commands: deny", "roots:"], ":7: lanes.a.policy.roots: Must be a list of strings, not empty."],
  ["a bare ~, which is YAML's null", ["commands: deny", "deny:", "- ~"], ":8: lanes.a.policy.deny.0: Must be a string"],
  [
    "a bad pattern",
    ["commands: deny", "deny:", "- a", '- "*.{pem,key}"'],
    ":9: lanes.a.policy.deny.1: guardEnv: The rule",
  ],
])("a policy with %s is refused at load, with its line", async (_, lines, message) => {
  expect(errorOf(await load(withPolicy(...lines))).message).toContain(message);
});

test("a policy's error shows no variable's value", async () => {
  const { message } = errorOf(
    await load(withPolicy("commands: deny", 'roots: ["${ROOT}"]'), { variables: { ROOT: "/hunter2/*" } }),
  );
  expect(message).toContain("${ROOT}");
  expect(message).not.toContain("hunter2");
});
