import { expect, test } from "vitest";
import { outcome, setUp } from "./fixtures.ts";

const TREE = {
  "ws/.env": "-> prod",
  "ws/prod": "KEY=1",
  "ws/packages/api/.env": "-> ../../settings/current",
  "ws/settings/current": "-> api",
  "ws/settings/api": "KEY=2",
  "ws/settings/public": "",
  "ws/other": "-> settings/public",
};

test("a rule with a wildcard also covers what a link of that name leads to", async () => {
  const { env } = setUp(TREE, { deny: ["**/.env"] });
  const reads = ["prod", "settings/api", "settings/public"].map((path) => outcome(env.readTextFile(path)));
  expect(await Promise.all(reads)).toEqual(["denied", "denied", "ok"]);
  expect(await outcome(env.renameFile("settings", "moved"))).toBe("holds_rule");
});

test("so does a read-only one, and one in a policy without roots", async () => {
  const { env } = setUp(TREE, { roots: undefined, readOnly: [".e*"] });
  expect([await outcome(env.writeFile("prod", "")), await outcome(env.writeFile("other", ""))]).toEqual([
    "read_only",
    "ok",
  ]);
});
