import { cpuRule, labelsRule, memoryRule, newSandbox, pullFailure, toBytes, toCores } from "@execenv/posix/sandbox";
import { expect, test } from "vitest";

test("a size means the same in Docker's and in Kubernetes' spelling", () => {
  const spellings = [2 ** 29, "536870912", "512m", "512M", "512Mi", "512 MiB", "512MB", "0.5Gi", "524288k"];
  expect(spellings.map((size) => memoryRule(size) ?? toBytes(size))).toEqual(spellings.map(() => 2 ** 29));
  expect([0.5, "0.5", "500m"].map((cpu) => cpuRule(cpu) ?? toCores(cpu))).toEqual([0.5, 0.5, 0.5]);
});

test("an amount that makes no sense is refused, with the value", () => {
  for (const size of [512, "512", "", "lots", "-1Gi", "1e9", "1Pi", Infinity, 2 ** 30 + 0.5, null]) {
    expect(memoryRule(size)).toMatch(/^must be at least 6 MiB.*, not /);
  }
  for (const cpu of [0, -1, "1m", "", "two", Infinity, Number.NaN, [1]]) expect(cpuRule(cpu)).toMatch(/^must be/);
});

test("a sandbox's labels say who owns it, and only the owner's name can be replaced", () => {
  const { name, labels } = newSandbox({ team: "a", "execenv.owner": "ci" });
  expect(labels).toMatchObject({
    team: "a",
    "execenv.owner": "ci",
    "execenv.sandbox": name,
    "execenv.pid": String(process.pid),
  });
  expect(newSandbox().name).not.toBe(name);
  expect(labelsRule({ "execenv.owner": "ci" })).toBeUndefined();
  expect(labelsRule({ "execenv.pid": "1" })).toContain('only "execenv.owner"');
  expect(labelsRule({ team: 1 })).toContain("must be a string");
});

test.each([
  [
    "pull access denied for app, repository does not exist or may require 'docker login': denied: no",
    "image_not_found",
  ],
  ["mkdir layers: permission denied", "pull_failed"],
  ["no matching manifest for linux/arm64 in the manifest list entries", "image_not_found"],
  ["toomanyrequests: You have reached your pull rate limit", "rate_limited"],
  ["failed to register layer: write /usr/lib/a: no space left on device", "capacity"],
  ['Get "https://r.test/v2/unauthorized/manifests/1": connection refused', "pull_failed"],
])("a runtime's %j is %s", (said, reason) => {
  expect(pullFailure("app", said, "")).toMatchObject({ code: "connect_failed", reason });
});
