import { cpuRule, labelsRule, memoryRule, newSandbox, toBytes, toCores } from "@execenv/posix/sandbox";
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
