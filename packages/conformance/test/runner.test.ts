import { existsSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { ConfigError, wrapEnv } from "@execenv/core";
import { createHostEnv } from "@execenv/host";
import { expect, onTestFinished, test, vi } from "vitest";
import { createConformance } from "../src/index.ts";

const QUICK = ["exit.result", "read.text", "info.exists"];
const never = () => new Promise(() => {});
const statuses = ({ results }) => results.map(({ id, status }) => `${id} ${status}`);
const suiteWith = (overridesOf, options = {}) =>
  createConformance({
    ...options,
    create(common) {
      const inner = createHostEnv(common);
      return wrapEnv(inner, overridesOf(inner), { unlisted: "forward" });
    },
  });

test("every case has an id of its own, a title and a clause", () => {
  const { cases } = createConformance({ create: createHostEnv });
  expect(new Set(cases.map(({ id }) => id)).size).toBe(cases.length);
  expect(new Set(cases.map(({ title }) => title)).size).toBe(cases.length);
  for (const { id, title, clause } of cases) {
    expect(id).toMatch(/^[a-z]+\.[a-z]+(-[a-z]+)*$/);
    expect(title).toMatch(/^\S+( \S+){3,}$/);
    expect(clause).toMatch(/^(Commands|Files|Paths|Errors|Options|Terminals|Ports|Life cycle|Features): .+\.$/);
  }
});

test("a report is plain JSON that lists the results in order, and onResult hears each", async () => {
  const heard = [];
  const report = await createConformance({ create: async (options) => createHostEnv(options) }).run({
    filter: [...QUICK, "timeout.none", "transport.cut-idle"],
    onResult: (result) => heard.push(result),
  });
  expect(statuses(report)).toEqual([
    "exit.result passed",
    "timeout.none skipped",
    "read.text passed",
    "info.exists passed",
    "transport.cut-idle skipped",
  ]);
  expect(report).toMatchObject({
    version: 1,
    name: "host",
    ok: true,
    aborted: false,
    counts: { passed: 3, failed: 0, skipped: 2 },
    target: { pathStyle: "posix" },
  });
  expect(report.results[1].message).toMatch(/slow/);
  expect(report.results[4].message).toMatch(/cutTransport/);
  expect(JSON.parse(JSON.stringify(report))).toStrictEqual(report);
  expect(new Set(heard)).toEqual(new Set(report.results));
});

test.for([["it.result"], [/^exit\.result$/g], [["exit.res", "it.result"]], [({ id }) => id === "exit.result"]])(
  "the filter %s picks its case",
  async ([filter]) => {
    expect(statuses(await createConformance({ create: createHostEnv }).run({ filter }))).toEqual([
      "exit.result passed",
    ]);
  },
);

test("bad options, and a filter that picks nothing, are a ConfigError before any env is made", async () => {
  const create = vi.fn();
  expect(() => createConformance({})).toThrow(/"create" is required/);
  expect(() => createConformance({ create, faults: { cutTransprt() {} } })).toThrow(/Did you mean "cutTransport"/);
  const suite = createConformance({ create });
  for (const options of [
    { concurrency: 0 },
    { filter: 3 },
    { filter: "no-such-case" },
    { filter: ["exit.", "no-such-case"] },
    { filter: [] },
    { slo: true },
  ]) {
    await expect(suite.run(options)).rejects.toBeInstanceOf(ConfigError);
  }
  await expect(suite.open().run("no.case")).rejects.toBeInstanceOf(ConfigError);
  expect(create).not.toHaveBeenCalled();
});

test.for([
  [
    "throws",
    () => {
      throw new Error("no daemon");
    },
    /no daemon/,
  ],
  ["gives no env", () => undefined, /did not return an env/],
  ["gives an env that cannot connect", () => createHostEnv({ init: "exit 7" }), /connect_failed/],
  ["hangs", never, /did not end within 2 s/],
])("a create that %s is tried once, and fails every case with the reason", async ([, make, reason]) => {
  const create = vi.fn(make);
  const suite = createConformance({ create, deadlineMs: make === never ? 2000 : undefined });
  const report = await suite.run({ slow: true });
  expect(report).toMatchObject({ ok: false, counts: { passed: 0, failed: suite.cases.length, skipped: 0 } });
  for (const { message } of report.results) expect(message).toMatch(reason);
  expect(create).toHaveBeenCalledOnce();
});

test("a method that rejects fails its case, and says where", async () => {
  const create = (options) => ({ ...createHostEnv(options), readTextFile: () => Promise.reject(new Error("broken")) });
  const report = await createConformance({ create }).run({ filter: QUICK });
  expect(statuses(report)).toEqual(["exit.result passed", "read.text failed", "info.exists passed"]);
  expect(report.results[1].message).toMatch(/^broken\nat cases\/files\/reading\.ts:\d+$/);
});

test("a call that hangs fails its case at the deadline, and later cases get a new env", async () => {
  const overridesOf = vi.fn(() => ({ readTextFile: never }));
  const report = await suiteWith(overridesOf, { deadlineMs: 5000 }).run({ filter: QUICK, concurrency: 1 });
  expect(statuses(report)).toEqual(["exit.result passed", "read.text failed", "info.exists passed"]);
  expect(report.results[1].message).toBe("The case did not end within 5 s.");
  expect(overridesOf).toHaveBeenCalledTimes(2);
});

test("an abort ends the case under way, skips the rest, and still destroys the env", async () => {
  const controller = new AbortController();
  const destroyed = vi.fn();
  const suite = suiteWith((inner) => ({
    readTextFile() {
      controller.abort();
      return never();
    },
    destroy: () => inner.destroy().then(destroyed),
  }));
  const report = await suite.run({ filter: QUICK, concurrency: 1, abortSignal: controller.signal });
  expect(statuses(report)).toEqual(["exit.result passed", "read.text skipped", "info.exists skipped"]);
  expect(report).toMatchObject({ ok: false, aborted: true });
  expect(destroyed).toHaveBeenCalledOnce();
});

test("an onResult that throws stops the run, which cleans up and rejects", async () => {
  const destroyed = vi.fn();
  const onResult = vi.fn(() => {
    throw new Error("EPIPE");
  });
  const suite = suiteWith((inner) => ({ destroy: () => inner.destroy().then(destroyed) }));
  await expect(suite.run({ filter: QUICK, concurrency: 1, onResult })).rejects.toThrow("EPIPE");
  expect([onResult.mock.calls.length, destroyed.mock.calls.length]).toEqual([1, 1]);
});

test("no more cases run at once than concurrency allows, and that many do", async () => {
  const begun = new Set();
  let [ended, most] = [0, 0];
  const suite = suiteWith((inner) => ({
    async exec(command, options) {
      if (/\/\d+$/.test(options?.cwd ?? "")) most = Math.max(most, begun.add(options.cwd).size - ended);
      return inner.exec(command, options);
    },
  }));
  await suite.run({ filter: "stdin.", concurrency: 2, onResult: () => ended++ });
  expect(most).toBe(2);
});

test("the cases' folders go during the run, every env is destroyed, and the cwd and home stay untouched", async () => {
  const cwd = mkdtempSync(join(tmpdir(), "execenv-conformance-"));
  onTestFinished(() => rmSync(cwd, { recursive: true }));
  const envs = [];
  let root;
  function create(options) {
    const inner = createHostEnv({ cwd, ...options, env: { HOME: cwd, ...options.env } });
    envs.push(inner);
    async function createTempDir(prefix) {
      const made = await inner.createTempDir(prefix);
      root ??= made.value;
      return made;
    }
    return wrapEnv(inner, { createTempDir }, { unlisted: "forward" });
  }
  let firstIsThere = true;
  const onResult = () => (firstIsThere = existsSync(join(root, "0")));
  const report = await createConformance({ create }).run({
    filter: ["home.", "mode.exact", "paths."],
    concurrency: 1,
    onResult,
  });
  expect(report.ok).toBe(true);
  expect([firstIsThere, readdirSync(cwd), existsSync(root)]).toEqual([false, [], false]);
  expect(envs.length).toBeGreaterThan(5);
  for (const env of envs) expect((await env.connect()).error.code).toBe("destroyed");
});
