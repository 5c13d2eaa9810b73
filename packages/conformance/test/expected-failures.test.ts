import { ConfigError, ok, wrapEnv } from "@execenv/core";
import { createHostEnv } from "@execenv/host";
import { describe, expect, test } from "vitest";
import { createConformance, formatTerminal, parseExpectedFailures } from "../src/index.ts";
import { registerConformance } from "../src/vitest.ts";

/** A suite whose env fails `exit.codes` and passes `read.text`. */
const suite = createConformance({
  create(options) {
    const inner = createHostEnv(options);
    const exec = (...args) => inner.exec(...args).then((run) => (run.ok ? ok({ ...run.value, exitCode: 0 }) : run));
    return wrapEnv(inner, { exec }, { unlisted: "forward" });
  },
});
const filter = /^(exit\.codes|read\.text)$/;

test("an expected failure is a marked skip with both reasons, and the run is ok", async () => {
  const report = await suite.run({ filter, expectedFailures: { "exit.codes": "always 0" } });
  expect(report).toMatchObject({ version: 1, ok: true, counts: { passed: 1, failed: 0, skipped: 1 } });
  expect(report.results[0]).toMatchObject({ id: "exit.codes", status: "skipped", expectedToFail: true });
  expect(report.results[0].message).toMatch(/^Expected to fail: always 0\n./);
  expect(report.results[1]).not.toHaveProperty("expectedToFail");
  expect(formatTerminal(report)).toMatch(/^xfail {2}exit\.codes.*1 passed, 0 failed, 0 skipped, 1 failed as expected/s);
});

test("an expected failure that passes fails the run", async () => {
  const report = await suite.run({ filter, expectedFailures: { "exit.codes": "", "read.text": "" } });
  expect(report).toMatchObject({ ok: false, counts: { passed: 0, failed: 1, skipped: 1 } });
  expect(report.results[1]).toMatchObject({ status: "failed", message: expect.stringContaining("It passed.") });
});

test("a listed case that skips stays a plain skip", async () => {
  const report = await suite.run({ filter: "transport.cut-idle", expectedFailures: { "transport.cut-idle": "" } });
  expect(report).toMatchObject({ ok: true, counts: { skipped: 1 } });
  expect(report.results[0]).not.toHaveProperty("expectedToFail");
});

test("an env that cannot start is never an expected failure", async () => {
  const dead = createConformance({ create: () => createHostEnv({ init: "false" }) });
  expect((await dead.run({ filter: "exit.codes", expectedFailures: { "exit.codes": "" } })).ok).toBe(false);
});

test.for([
  [{ "exit.cods": "" }, 'No case has the id "exit.cods". Did you mean "exit.codes"?'],
  [["exit.codes"], "a reason for each id"],
  [{ "exit.codes": true }, "a reason for each id"],
])("the expected failures %j are refused", async ([expectedFailures, message]) => {
  await expect(suite.run({ filter, expectedFailures })).rejects.toThrow(message);
});

registerConformance("under vitest, an expected failure", suite, {
  filter,
  skips: [],
  expectedFailures: { "exit.codes": "" },
});

describe("under vitest, what has to fail", { fails: true }, () => {
  registerConformance("an unexpected pass", suite, { filter: /^read\.text$/, expectedFailures: { "read.text": "" } });
});

test("a file gives each lane the common entries and its own, whatever its name holds", () => {
  const odd = "docker:a/b|c]#[d";
  const file = parseExpectedFailures(
    `\ufeff# known\r\nexit.codes # see #12\r\n\r\n[${odd}]\r\n  read.text\r\nexit.codes#own\n[__proto__]\nexit.signal`,
  );
  expect(file.forLane()).toEqual({ "exit.codes": "see #12" });
  expect(file.forLane("docker:a")).toEqual({ "exit.codes": "see #12" });
  expect(file.forLane(odd)).toEqual({ "exit.codes": "own", "read.text": "" });
  expect(file.forLane("__proto__")).toEqual({ "exit.codes": "see #12", "exit.signal": "" });
});

test.for([
  ["a slip", "[other]\nexit.singal", 'known.txt:2: No case has the id "exit.singal". Did you mean "exit.signal"?'],
  ["an id that is like none", "zzzzzz", 'known.txt:1: No case has the id "zzzzzz". A report gives'],
  ["two ids on a line", "exit.codes exit.signal", "known.txt:1: Expected"],
  ["a heading that is not closed", "\n\n[box", "known.txt:3: Expected"],
])("%s in a file is an error that gives the line", ([, text, message]) => {
  expect(() => parseExpectedFailures(text, "known.txt")).toThrow(ConfigError);
  expect(() => parseExpectedFailures(text, "known.txt")).toThrow(message);
});
