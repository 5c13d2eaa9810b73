import { execFileSync } from "node:child_process";
import { existsSync, linkSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { ok, unwrap, wrapEnv } from "@execenv/core";
import { guardEnv } from "@execenv/guard";
import { createHostEnv } from "@execenv/host";
import { copyTree } from "@execenv/workspace";
import { afterAll, describe, expect, test } from "vitest";
import { encodeHeader } from "../../packages/workspace/src/archive/header.ts";
import { describeLocal, file, folder, link, plant, scratch } from "./trees.ts";

const host = createHostEnv({});
afterAll(() => host.destroy());

const padded = (bytes) => Buffer.concat([bytes, Buffer.alloc((512 - (bytes.length % 512)) % 512)]);
const END = Buffer.alloc(1024);

function entry(type, name, { content = "", target = "", mode = 0o644, size = Buffer.byteLength(content) } = {}) {
  const header = encodeHeader({ type, name: Buffer.from(name), target: Buffer.from(target), mode, size, seconds: 1 });
  return Buffer.concat([header, padded(Buffer.from(content))]);
}

const evil = (name) => entry("0", name, { content: "evil" });

function pax(key, value) {
  const record = ` ${key}=${value}\n`;
  const length = record.length + String(record.length + 2).length;
  return entry("x", "pax", { content: length + record });
}

/** A source, a destination and a folder outside both. The source's tar answers every request with `archive`. */
function withForgedTar(context, archive, script = "") {
  const base = scratch(context);
  const [to, out] = [`${base}/to`, plant(`${base}/out`, { secret: file("secret") })];
  const from = plant(`${base}/from`, { d: folder(), "d/f": file(), f: file("four"), l: link("../out") });
  const realTar = execFileSync("sh", ["-c", "command -v tar"], { encoding: "utf8" }).trim();
  const tar = `#!/bin/sh\n[ "$1" != --version ] || exec ${realTar} --version\ncat ${base}/archive\n${script}\n`;
  plant(`${base}/bin`, { tar: file(tar, 0o755) });
  writeFileSync(`${base}/archive`, Buffer.concat(archive(out)));
  const source = createHostEnv({ env: { PATH: `${base}/bin:${process.env.PATH}` } });
  context.onTestFinished(() => source.destroy());
  return { base, source, from, to, out };
}

const toLink = (name) => entry("2", name, { target: "../out" });
const UNSAFE = "archive.unsafe_entry";
const DAMAGED = "archive.damaged";

const REFUSED = {
  "a name with ..": [UNSAFE, () => [evil("../out/secret"), END]],
  "a name with .. after a real folder": [UNSAFE, () => [evil("./d/../../out/secret"), END]],
  "an absolute name": [UNSAFE, (out) => [evil(`${out}/secret`), END]],
  "a long name that overrides a harmless one": [
    UNSAFE,
    () => [entry("L", "long", { content: "../out/secret\0" }), evil("./f"), END],
  ],
  "a pax name that overrides a harmless one": [UNSAFE, () => [pax("path", "../out/secret"), evil("./f"), END]],
  "a file below its own link": [UNSAFE, () => [toLink("./l"), evil("./l/secret"), END]],
  "a file with the name of its own link": [UNSAFE, () => [toLink("./l"), evil("./l"), END]],
  "a link in the place of a folder": [UNSAFE, () => [toLink("./d"), evil("./d/f"), END]],
  "a link in the place of the root": [UNSAFE, () => [toLink("."), evil("./f"), END]],
  "a file after a hard link of that name": [
    UNSAFE,
    () => [entry("1", "./f", { target: "../out/secret" }), evil("./f"), END],
  ],
  "an entry after the archive's end": [UNSAFE, () => [END, evil("../out/secret"), END]],
  "a link target with a NUL": [UNSAFE, () => [pax("linkpath", "a\0b"), toLink("./l"), END]],
  "a header hidden as a link's content": [
    DAMAGED,
    () => [entry("2", "./l", { target: "x", size: 1024 }), evil("../out/secret"), END],
  ],
  "a wrong checksum": [DAMAGED, () => [evil("./f").fill("g", 2, 3), END]],
  "an archive without its end": [DAMAGED, () => [evil("./f")]],
  "a name of a gigabyte": [DAMAGED, () => [entry("L", "long", { size: 2 ** 30 })]],
  "megabytes of padding": [DAMAGED, () => [Buffer.alloc(5 * 2 ** 20)]],
};

const DESTINATIONS = {
  tar: () => host,
  "file calls": () => wrapEnv(host, { supports: (feature) => feature === "guarded" }, { unlisted: "forward" }),
};

describe.for(Object.keys(DESTINATIONS))("into a destination that is written by %s", (way) => {
  const destination = DESTINATIONS[way]();

  test.for(Object.keys(REFUSED))("%s is refused, and nothing lands outside", async (name, context) => {
    const [code, archive] = REFUSED[name];
    const { base, source, from, to, out } = withForgedTar(context, archive);
    const before = describeLocal(out);
    expect(await copyTree(source, from, destination, to)).toMatchObject({ error: { code } });
    expect(describeLocal(out)).toEqual(before);
    expect(readdirSync(base).sort()).toEqual(["archive", "bin", "from", "out", "to"]);
  });

  test("a hard link, a device and set-id bits in an archive are not recreated", async (context) => {
    const { source, from, to, out } = withForgedTar(context, (outside) => [
      entry("1", "./f", { target: `${outside}/secret` }),
      entry("3", "./l"),
      entry("0", "./d/f", { content: "x", mode: 0o6777 }),
      END,
    ]);
    unwrap(await copyTree(source, from, destination, to));
    expect(readFileSync(`${to}/f`, "utf8")).toBe("four");
    expect(statSync(`${out}/secret`).nlink).toBe(1);
    expect(describeLocal(to)).toMatchObject({ l: { kind: "symlink" }, "d/f": { mode: 0o644 } });
  });

  test("a link sent for a listed file is left out and reported", async (context) => {
    const { source, from, to } = withForgedTar(context, () => [toLink("./f"), END]);
    expect(unwrap(await copyTree(source, from, destination, to))).toMatchObject({
      complete: false,
      unreadable: [{ relativePath: "f", code: "path_changed" }],
    });
    expect(readdirSync(to).sort()).toEqual(["d", "l"]);
  });

  test("a file that is larger than it was listed is held to maxBytes", async (context) => {
    const { source, from, to } = withForgedTar(
      context,
      () => [entry("0", "./f", { size: 2 ** 40 })],
      "exec cat /dev/zero",
    );
    const result = unwrap(await copyTree(source, from, destination, to, { maxBytes: 1000 }));
    expect(result).toMatchObject({ complete: false, ranOut: "bytes", bytes: 0 });
    expect(existsSync(`${to}/f`)).toBe(false);
  });

  const halfAFile = () => [evil("./d/f"), entry("0", "./f", { size: 2 ** 20, content: "half" })];

  test("a file that the archive cuts short is not left behind", async (context) => {
    const { source, from, to } = withForgedTar(context, halfAFile);
    expect(await copyTree(source, from, destination, to)).toMatchObject({ error: { code: DAMAGED } });
    expect(Object.keys(describeLocal(to))).toEqual(["", "d", "d/f"]);
  });

  test("a source that stalls in a file runs out of time, and leaves no half of it", async (context) => {
    const { source, from, to } = withForgedTar(context, halfAFile, "exec sleep 50");
    const result = unwrap(await copyTree(source, from, destination, to, { timeoutMs: 500 }));
    expect(result).toMatchObject({ complete: false, ranOut: "time" });
    expect(existsSync(`${to}/f`)).toBe(false);
  });

  test("a listing with names that leave the root puts nothing outside", async (context) => {
    const base = scratch(context);
    const from = plant(`${base}/from`, { l: link("../out") });
    const out = plant(`${base}/out`, { secret: file() });
    const forge = (name, path) => ({ name, path: `${from}/${path}`, kind: "file", size: 1, mode: 0o600, mtimeMs: 0 });
    const forged = [forge("../out/secret", "../out/secret"), forge("secret", "l/secret"), forge("..", "..")];
    const walk = async (...args) =>
      ok({ entries: [...unwrap(await host.walk(...args)).entries, ...forged], complete: true });
    const before = describeLocal(out);
    unwrap(await copyTree(wrapEnv(host, { walk }, { unlisted: "forward" }), from, destination, `${base}/to`));
    expect(readdirSync(`${base}/to`)).toEqual(["l"]);
    expect(describeLocal(out)).toEqual(before);
  });

  test("a link that the destination's listing does not show is not written through", async (context) => {
    // This simulates a case-insensitive file system, on which "D" and "d" are the same entry.
    const base = scratch(context);
    const from = plant(`${base}/from`, { d: folder(0o777), "d/secret": file("evil") });
    const [to, out] = [plant(`${base}/to`, { d: link("../out") }), plant(`${base}/out`, { secret: file() })];
    const walk = async () => ok({ entries: [], complete: true });
    const before = describeLocal(out);
    const result = await copyTree(host, from, wrapEnv(destination, { walk }, { unlisted: "forward" }), to);
    expect(result).toMatchObject(way === "tar" ? { ok: true } : { error: { code: "already_exists" } });
    expect(describeLocal(out)).toEqual(before);
  });

  test("links and hard links in the destination are replaced", async (context) => {
    const base = scratch(context);
    const from = plant(`${base}/from`, { d: folder(), "d/secret": file("1"), f: file("2"), hard: file("3") });
    const out = plant(`${base}/out`, { secret: file("secret") });
    const to = plant(`${base}/to`, { d: link("../out"), f: link("../out/secret") });
    linkSync(`${out}/secret`, `${to}/hard`);
    const before = describeLocal(out);
    expect(unwrap(await copyTree(host, from, destination, to))).toMatchObject({ complete: true, entries: 4 });
    expect(describeLocal(out)).toEqual(before);
  });
});

test("a warning from the source's tar is no failure, but a file that changed as it was read is reported", async (context) => {
  const warned = withForgedTar(context, () => [evil("./f"), END], "echo 'tar: a warning' >&2");
  expect(unwrap(await copyTree(warned.source, warned.from, host, warned.to)).complete).toBe(true);

  const complaint = "echo 'tar: ./f: file changed as we read it' >&2; exit 1";
  const { source, from, to } = withForgedTar(context, () => [evil("./f"), END], complaint);
  expect(unwrap(await copyTree(source, from, host, to))).toMatchObject({
    complete: false,
    unreadable: [{ relativePath: "f", code: "path_changed" }],
  });
});

describe.for(["allow", "deny"])("under a guard whose commands are on %s", (commands) => {
  test("denied entries stay out of a copy", async (context) => {
    const base = scratch(context);
    const from = plant(`${base}/from`, {
      ".env": file("secret"),
      keys: folder(),
      "keys/id": file("secret"),
      src: folder(),
      "src/.env": file("secret"),
      "src/main": file(),
    });
    const guarded = guardEnv(host, { roots: [from], deny: ["**/.env", `${from}/keys`], commands });
    expect(unwrap(await copyTree(guarded, from, host, `${base}/to`)).complete).toBe(true);
    const { "": root, src, "src/main": main } = describeLocal(from);
    expect(describeLocal(`${base}/to`)).toEqual({ "": root, src, "src/main": main });
  });

  test("refused writes are reported, and the rest arrives", async (context) => {
    const base = scratch(context);
    const from = plant(`${base}/from`, {
      ".env": file(),
      frozen: file("new"),
      keys: folder(),
      "keys/id": file(),
      main: file(),
    });
    const to = plant(`${base}/to`, { frozen: file("old") });
    const guarded = guardEnv(host, {
      roots: [to],
      deny: ["**/.env", `${to}/keys`],
      readOnly: [`${to}/frozen`],
      commands,
    });
    expect(unwrap(await copyTree(host, from, guarded, to))).toMatchObject({
      complete: false,
      entries: 1,
      unwritten: [".env", "frozen", "keys"].map((relativePath) => ({ relativePath, code: "policy_denied" })),
    });
    expect(readdirSync(to).sort()).toEqual(["frozen", "main"]);
    expect(readFileSync(`${to}/frozen`, "utf8")).toBe("old");
    expect(await copyTree(host, from, guarded, `${base}/other`)).toMatchObject({ error: { code: "policy_denied" } });
  });

  test("a root behind a link is copied into and out of", async (context) => {
    const base = scratch(context);
    plant(base, { real: folder(), root: link("real"), from: folder(), "from/f": file(), "from/l": link("f") });
    const guarded = guardEnv(host, { roots: [`${base}/root`], commands });
    expect(unwrap(await copyTree(host, `${base}/from`, guarded, `${base}/root/new`)).complete).toBe(true);
    expect(unwrap(await copyTree(guarded, `${base}/root/new`, host, `${base}/back`)).complete).toBe(true);
    expect(describeLocal(`${base}/back`)).toMatchObject({ f: { kind: "file" }, l: { target: "f" } });
  });
});
