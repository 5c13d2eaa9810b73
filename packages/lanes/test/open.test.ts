import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { unwrap } from "@execenv/core";
import { createHostEnv } from "@execenv/host";
import { expect, onTestFinished, test, vi } from "vitest";
import { createLanes } from "../src/index.ts";
import { closing, errorOf, folderWith, stdoutOf } from "./fixtures.ts";

const lanesOf = (lanes, rest = {}) => closing(createLanes({ version: 1, lanes, ...rest }));
const named = (name) => ({ type: "host", options: { env: { LANE: name } } });

/** A lane whose connect never ends, and a way to wait until one is under way. */
function stuckLane() {
  const folder = folderWith({});
  const [workspaceBase, mark] = [join(folder, "work"), join(folder, "connecting")];
  const lanes = lanesOf({ a: { type: "host", options: { workspaceBase, init: `touch '${mark}'; sleep 60` } } });
  return { lanes, workspaceBase, connecting: () => vi.waitUntil(() => existsSync(mark), 30_000) };
}

test("open gives a connected env of the named lane, or else of the default one", async () => {
  const lanes = lanesOf({ a: named("a"), b: named("b") }, { defaultLane: "b" });
  const env = unwrap(await lanes.open("a"));
  expect(env.target?.os).toBe(process.platform);
  expect(await stdoutOf(env, "echo $LANE")).toBe("a\n");
  expect(await stdoutOf(unwrap(await lanes.open()), "echo $LANE")).toBe("b\n");
  expect(lanes).toMatchObject({ names: ["a", "b"], defaultLane: "b" });
});

test.each([undefined, "", "host", "constructor", null])("the lane %j is an error, and never the host", async (name) => {
  const error = errorOf(await lanesOf({ one: named("1"), two: named("2") }).open(name));
  expect(error.code).toBe("config.unknown_lane");
  expect(error.message).toContain("one, two");
});

test("a lane that cannot start is an error, and leaves nothing behind", async () => {
  const workspaceBase = folderWith({});
  const lanes = lanesOf({ a: { type: "host", options: { workspaceBase, init: "false" } } });
  expect(errorOf(await lanes.open()).code).toBe("connect_failed");
  expect(readdirSync(workspaceBase)).toEqual([]);
});

test("open sets what is overridable, lays variables over the lane's, and expands nothing", async () => {
  const cwd = folderWith({});
  const lanes = lanesOf({ a: { type: "host", options: { env: { A: "1", B: "2" } }, overridable: ["env", "cwd"] } });
  const env = unwrap(await lanes.open("a", { options: { cwd, env: { B: "${HOME}" }, init: undefined } }));
  expect(await stdoutOf(env, 'echo "$A $B $PWD"')).toBe(`1 \${HOME} ${cwd}\n`);
  expect(await stdoutOf(unwrap(await lanes.open()), "echo $B")).toBe("2\n");
});

test("open refuses any other option, and names a bad value as its own", async () => {
  const lanes = lanesOf({ a: { type: "host", overridable: ["cwd"] } });
  const refusal = async (options) => errorOf(await lanes.open("a", options));
  expect(await refusal({ options: { init: "true" } })).toMatchObject({ code: "config.not_overridable" });
  expect(await refusal({ options: { cwd: 5 } })).toMatchObject({ code: "config.invalid", key: ["options", "cwd"] });
  expect((await refusal({ signal: 1 })).message).toContain('Did you mean "abortSignal"?');
});

test("release destroys one env, is idempotent, and leaves a stranger's alone", async () => {
  const lanes = lanesOf({ a: named("a") });
  const [first, second, stranger] = [unwrap(await lanes.open()), unwrap(await lanes.open()), createHostEnv()];
  onTestFinished(() => stranger.destroy());
  unwrap(await lanes.release(first));
  unwrap(await lanes.release(first));
  expect(errorOf(await first.exec("true")).code).toBe("destroyed");
  expect(errorOf(await lanes.release(stranger)).code).toBe("invalid");
  for (const env of [second, stranger]) expect(await stdoutOf(env, "echo up")).toBe("up\n");
});

test("close destroys every env, waits for one that is being released, and refuses later opens", async () => {
  const workspaceBase = folderWith({});
  const lanes = lanesOf({ a: { type: "host", options: { workspaceBase } } });
  unwrap(await lanes.open());
  const releasing = lanes.release(unwrap(await lanes.open()));
  expect(readdirSync(workspaceBase)).toHaveLength(2);
  await lanes.close();
  expect(readdirSync(workspaceBase)).toEqual([]);
  expect(errorOf(await lanes.open()).code).toBe("destroyed");
  unwrap(await releasing);
});

test("close ends an open that is loading its adapter", async () => {
  const baseDir = folderWith({ "stuck.mjs": "await new Promise(() => {});" });
  const config = { version: 1, adapters: { x: "./stuck.mjs" }, lanes: { a: { type: "x" } } };
  const lanes = closing(createLanes(config, { baseDir }));
  const opening = lanes.open();
  await lanes.close();
  expect(errorOf(await opening).code).toBe("destroyed");
});

test("close ends an open that is connecting", async () => {
  const { lanes, workspaceBase, connecting } = stuckLane();
  const opening = lanes.open();
  await connecting();
  await lanes.close();
  expect(readdirSync(workspaceBase)).toEqual([]);
  expect(errorOf(await opening).code).toBe("destroyed");
});

test("an abort ends an open, and leaves nothing behind", async () => {
  const { lanes, workspaceBase, connecting } = stuckLane();
  expect(errorOf(await lanes.open("a", { abortSignal: AbortSignal.abort() })).code).toBe("aborted");
  expect(existsSync(workspaceBase)).toBe(false);
  const controller = new AbortController();
  const opening = lanes.open("a", { abortSignal: controller.signal });
  await connecting();
  controller.abort();
  expect(errorOf(await opening).code).toBe("aborted");
  expect(readdirSync(workspaceBase)).toEqual([]);
});

test("a factory makes unconnected envs with common options, whatever is overridable", async () => {
  const create = unwrap(await lanesOf({ a: named("a") }).factory());
  const env = create({ env: { B: "b" } });
  onTestFinished(() => env.destroy());
  expect(env.target).toBeUndefined();
  expect(await stdoutOf(env, "echo $LANE $B")).toBe("a b\n");
  expect(() => create({ inheritEnv: true })).toThrow('Unknown option "inheritEnv"');
});

test("an undefined option takes the lane's away in a factory, as the suite needs, and changes nothing in open", async () => {
  const lanes = lanesOf({ a: { type: "host", options: { cwd: "/usr" } } });
  expect(unwrap(await lanes.factory())({ cwd: undefined }).cwd).toBe(process.cwd());
  expect(unwrap(await lanes.open("a", { options: { cwd: undefined } })).cwd).toBe("/usr");
});
