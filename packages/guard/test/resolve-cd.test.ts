import { spawnSync } from "node:child_process";
import { existsSync, realpathSync } from "node:fs";
import { createHostEnv } from "@execenv/host";
import { expect, test } from "vitest";
import { resolveCd } from "../src/index.ts";
import { setUp } from "./fixtures.ts";

test.each([
  ["x", [], ["/w/x"]],
  ["x", ["/a", "", "b"], ["/a/x", "/w/x", "/w/b/x"]],
  [".x", ["/a"], ["/a/.x", "/w/.x"]],
  ["x", ["~/p"], ["/h/p/x", "/w/~/p/x", "/w/x"]],
  ["x", "unknown", "unknown"],
  ["./x", "unknown", ["/w/x"]],
  ["../x", ["/a"], ["/x", "/w/../x"]],
  ["/x", "unknown", ["/x"]],
  ["~/x", "unknown", ["/h/x"]],
  ["-", [], "unknown"],
  ["~other", [], "unknown"],
])("cd %s with the cdPath %j", (target, cdPath, expected) => {
  expect(resolveCd({ cwd: "/w", homeDir: "/h", cdPath }, target)).toEqual(expected);
});

test("a home or a cwd that is not known makes it unknown", () => {
  expect(resolveCd({ cwd: "/w", cdPath: [] }, "~")).toBe("unknown");
  expect(resolveCd({ cwd: ".", cdPath: [] }, "x")).toBe("unknown");
});

test.each(["sh", "bash"])("%s lands in one of the places", async (shell) => {
  const { top } = setUp({ "ws/a/": "", "ws/b/": "", "out/a/": "", "out/c/": "", "ws/l": "-> ../out/a" });
  const variables = { CDPATH: "../out" };
  await using env = createHostEnv({ cwd: `${top}/ws`, env: variables });
  const landings = ["a", "b", "./a", "l/..", "./l/../c"].flatMap((target) => {
    const options = { cwd: env.cwd, env: { ...variables, PATH: process.env.PATH }, encoding: "utf8" } as const;
    const { stdout } = spawnSync(shell, ["-c", 'cd "$0" >/dev/null && pwd -P', target], options);
    return stdout ? [{ target, landing: stdout.trim() }] : [];
  });
  expect(landings.length).toBeGreaterThan(3);
  for (const { target, landing } of landings) {
    const existing = (resolveCd(env, target) as string[]).filter((path) => existsSync(path));
    expect(existing.map((path) => realpathSync.native(path))).toContain(landing);
  }
});
