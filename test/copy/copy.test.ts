import { randomBytes } from "node:crypto";
import { existsSync, readdirSync, readFileSync, rmSync, symlinkSync, utimesSync, writeFileSync } from "node:fs";
import { unwrap, wrapEnv } from "@execenv/core";
import { createHostEnv } from "@execenv/host";
import { copyTree } from "@execenv/workspace";
import { afterAll, expect, test } from "vitest";
import { describeLocal, file, folder, link, plant, scratch, TIME } from "./trees.ts";

const host = createHostEnv({});
afterAll(() => host.destroy());

function given(context, entries) {
  const base = scratch(context);
  const [from, to] = [plant(`${base}/from`, entries), `${base}/to`];
  return { base, from, to, copy: async (options) => unwrap(await copyTree(host, from, host, to, options)) };
}

const pathsIn = (root) => Object.keys(describeLocal(root)).slice(1).sort();

test("the number of calls does not grow with the number of files", async (context) => {
  const callsFor = async (count) => {
    const { from, to } = given(
      context,
      Object.fromEntries(Array.from({ length: count }, (_, at) => [`f${at}`, file()])),
    );
    let calls = 0;
    const counted = (files) =>
      Object.fromEntries(
        Object.entries(files)
          .filter(([, member]) => typeof member === "function")
          .map(([name, call]) => [name, (...args) => (calls++, call(...args))]),
      );
    const withoutSymlinks = () => counted(host.withoutSymlinks());
    const env = wrapEnv(host, { ...counted(host), withoutSymlinks }, { unlisted: "forward" });
    expect(unwrap(await copyTree(env, from, env, to)).entries).toBe(count);
    return calls;
  };
  expect(await callsFor(300)).toBe(await callsFor(1));
});

test("excludes and .gitignore leave entries out, and the copy is still complete", async (context) => {
  const { to, copy } = given(context, {
    ".gitignore": file("*.log\n!keep.log\n"),
    "a.log": file(),
    "keep.log": file(),
    build: folder(),
    "build/out": file(),
  });
  expect(await copy({ exclude: ["build/"], gitignore: true })).toMatchObject({ complete: true, entries: 2 });
  expect(pathsIn(to)).toEqual([".gitignore", "keep.log"]);
});

test("an existing destination keeps its own mode and what the source lacks, and no folder is replaced", async (context) => {
  const { to, copy } = given(context, { clash: file(), same: file("new") });
  plant(to, { clash: folder(), "clash/precious": file(), extra: file(), same: file("old") });
  unwrap(await host.setMode(to, 0o710));
  expect(await copy()).toMatchObject({ complete: false, unwritten: [{ relativePath: "clash", code: "is_directory" }] });
  expect(pathsIn(to)).toEqual(["clash", "clash/precious", "extra", "same"]);
  expect(readFileSync(`${to}/same`, "utf8")).toBe("new");
  expect(describeLocal(to)[""].mode).toBe(0o710);
});

test("either root may be a link to a folder", async (context) => {
  const { base } = given(context, { f: file() });
  plant(base, { real: folder(), in: link("from"), out: link("real") });
  unwrap(await copyTree(host, `${base}/in`, host, `${base}/out`));
  expect(readdirSync(`${base}/real`)).toEqual(["f"]);
});

test("onlyChanged sees a new size, time, mode or target, and by content an edit that keeps them all", async (context) => {
  const entries = {
    edited: file("a"),
    size: file(),
    time: file(),
    mode: file(),
    same: file(),
    l: link("a"),
    m: link("a"),
  };
  const { from, to, copy } = given(context, entries);
  await copy();
  writeFileSync(`${from}/edited`, "b");
  utimesSync(`${from}/edited`, TIME, TIME);
  writeFileSync(`${from}/size`, "longer");
  utimesSync(`${from}/size`, TIME, TIME + 1);
  utimesSync(`${from}/time`, TIME, TIME - 5);
  unwrap(await host.setMode(`${from}/mode`, 0o755));
  rmSync(`${from}/l`);
  symlinkSync("b", `${from}/l`);
  const sentWith = async (onlyChanged) => {
    const sent = [];
    await copy({ onlyChanged, onProgress: ({ relativePath }) => sent.push(relativePath) });
    return sent;
  };
  expect(await sentWith(true)).toEqual(["mode", "size", "time", "l"]);
  expect(await sentWith("content")).toEqual(["edited"]);
  expect({ ...describeLocal(to), "": "root" }).toEqual({ ...describeLocal(from), "": "root" });
});

test("onlyChanged sees an edit that keeps the size, in the second of the last copy", async (context) => {
  const { from, to, copy } = given(context, { old: file(), edited: file(), future: file() });
  const second = Math.floor(Date.now() / 1000);
  utimesSync(`${from}/future`, second, second + 3600);
  for (const [index, content] of ["a", "b"].entries()) {
    writeFileSync(`${from}/edited`, content);
    utimesSync(`${from}/edited`, second, second + index / 2);
    expect(await copy({ onlyChanged: true })).toMatchObject({ unchanged: 2 * index });
  }
  expect(readFileSync(`${to}/edited`, "utf8")).toBe("b");
});

test("progress rises to its totals, also within a large file", async (context) => {
  const { copy } = given(context, { d: folder(), large: file(randomBytes(2 ** 21)), l: link("d"), small: file("abc") });
  const reports = [];
  await copy({ onProgress: (progress) => reports.push(progress) });
  const counts = reports.map(({ bytes }) => bytes);
  expect(counts).toEqual(counts.toSorted((left, right) => left - right));
  expect(counts.some((bytes) => bytes > 3 && bytes < 2 ** 21)).toBe(true);
  const total = 2 ** 21 + 3;
  expect(reports.at(-1)).toEqual({ relativePath: "l", entries: 4, totalEntries: 4, bytes: total, totalBytes: total });
});

test("a copy that reaches a limit says so, and one that just fits is complete", async (context) => {
  const { to, copy } = given(context, { a: file("1234"), b: file("1234"), c: file("1234") });
  expect(await copy({ maxEntries: 1 })).toMatchObject({ complete: false, ranOut: "entries", entries: 1 });
  expect(await copy({ maxBytes: 11 })).toMatchObject({ complete: false, ranOut: "bytes", bytes: 8 });
  expect(await copy({ maxEntries: 3, maxBytes: 4, onlyChanged: true })).toMatchObject({ complete: true, entries: 1 });
  expect(pathsIn(to)).toEqual(["a", "b", "c"]);
});

test("an abort, or a progress callback that throws, ends the copy with an error", async (context) => {
  const { from, to } = given(context, { a: file(randomBytes(2 ** 20)), b: file() });
  const controller = new AbortController();
  const aborting = { abortSignal: controller.signal, onProgress: () => controller.abort() };
  expect(await copyTree(host, from, host, to, aborting)).toMatchObject({ error: { code: "aborted" } });
  const onProgress = () => {
    throw new Error("mine");
  };
  expect(await copyTree(host, from, host, to, { onProgress })).toMatchObject({ error: { code: "callback_error" } });
});

test("TAR_OPTIONS does not make a copy follow links", async (context) => {
  const { from, to } = given(context, { f: file(), l: link("f") });
  await using env = createHostEnv({ env: { TAR_OPTIONS: "--dereference --touch" } });
  unwrap(await copyTree(env, from, env, to));
  expect(describeLocal(to)).toEqual(describeLocal(from));
});

test("bad input is refused with its cause, before the destination is created", async (context) => {
  const { base, from, to } = given(context, { f: file() });
  const cases: [unknown[], string, RegExp][] = [
    [[host, `${base}/missing`, host, to], "not_found", /missing/],
    [[host, `${from}/f`, host, to], "not_directory", /readStream/],
    [[host, base, host, `${from}/f`], "not_directory", /not a directory/],
    [[host, from, host, from], "invalid", /one contains the other/],
    [[host, from, host, `${from}/new/deep`], "invalid", /one contains the other/],
    [[host, from, host, base], "invalid", /one contains the other/],
    [[host, from, host, `${to}/../from`], "invalid", /after a missing folder/],
    [[from, host, to, host], "invalid", /source env/],
    [[host, from, host, ""], "invalid", /destination path/],
    [[host, from, host, to, { excludes: [] }], "invalid", /Did you mean "exclude"/],
    [[host, from, host, to, { exclude: ["[a"] }], "invalid", /\[a/],
    [[host, from, host, to, { onlyChanged: "time" }], "invalid", /"content"/],
    [[host, from, host, to, null], "invalid", /must be an object/],
  ];
  for (const [args, code, message] of cases)
    expect(await copyTree(...args)).toMatchObject({ error: { code, message: expect.stringMatching(message) } });
  expect([existsSync(to), readdirSync(from)]).toEqual([false, ["f"]]);
});
