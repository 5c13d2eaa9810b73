import { expect, test, vi } from "vitest";
import * as core from "../src/index.ts";

const samples = (from) => [
  new from.RemoteExecutionError("environment_lost", "gone", { reason: "oom", cause: new Error("why") }),
  new from.FileError("not_found", "no file", { path: "/a" }),
  new from.ExecutionError("timeout", "late", { mayHaveRun: true, partial: { stdout: "a", stderr: "b", dropped: {} } }),
  new from.ConfigError("config.invalid", "bad", { key: ["env"] }),
];
const classes = [core.RemoteExecutionError, core.FileError, core.ExecutionError, core.ConfigError];

test("an error of another copy of core is an instance of its own class, and of no other", async () => {
  vi.resetModules();
  const copy = await import("../src/index.ts");
  expect(copy.FileError).not.toBe(core.FileError);
  for (const [index, error] of samples(copy).entries()) {
    expect(error instanceof core.EnvError).toBe(true);
    expect(classes.map((type) => error instanceof type)).toEqual(classes.map((_, other) => other === index));
  }
  expect(new Error("plain") instanceof core.EnvError).toBe(false);
});

test("a user's subclass is not every error of its base class", () => {
  class Mine extends core.FileError {}
  expect(new Mine("unknown", "") instanceof core.FileError).toBe(true);
  expect(new core.FileError("unknown", "") instanceof Mine).toBe(false);
});

test("an error comes back from JSON with its class and every field", () => {
  for (const [index, error] of samples(core).entries()) {
    const revived = core.EnvError.fromJSON(JSON.parse(JSON.stringify(error)));
    expect(revived).toBeInstanceOf(classes[index]);
    expect(revived.toJSON()).toEqual(error.toJSON());
  }
  expect(samples(core)[0].toJSON()).toMatchObject({ message: "gone", reason: "oom", cause: "why", retryable: false });
});

test("unwrap gives a value and throws an error", () => {
  expect(core.unwrap(core.ok(1))).toBe(1);
  expect(() => core.unwrap(core.err(samples(core)[1]))).toThrow("no file");
});
