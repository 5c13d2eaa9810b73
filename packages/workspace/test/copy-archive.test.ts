import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { decodeName } from "@execenv/core/adapter";
import fc from "fast-check";
import { expect, test } from "vitest";
import { decodeHeader, encodeHeader } from "../src/archive/header.ts";
import { NameChecker } from "../src/archive/name-checker.ts";
import { readArchive } from "../src/archive/read-archive.ts";
import { writeArchive } from "../src/archive/write-archive.ts";

async function entriesOf(archive, chunkBytes = archive.length) {
  async function* chunks() {
    for (let at = 0; at < archive.length; at += chunkBytes) yield archive.subarray(at, at + chunkBytes);
  }
  const entries = [];
  for await (const entry of readArchive(chunks())) {
    const { content } = entry;
    entries.push(
      content ? { ...entry, content: content instanceof Uint8Array ? content : await buffer(content) } : entry,
    );
  }
  return entries;
}

const name = fc
  .uint8Array({ min: 1, minLength: 1, maxLength: 300, size: "max" })
  .map((bytes) => decodeName(bytes).replaceAll("/", "_"));
const facts = { path: name, mode: fc.nat(0o1777), mtimeMs: fc.nat().map((seconds) => seconds * 1000) };
const anyEntry = fc.oneof(
  fc.record({ ...facts, kind: fc.constant("directory") }),
  fc.record({ ...facts, kind: fc.constant("symlink"), target: name }),
  fc
    .record({ ...facts, kind: fc.constant("file"), size: fc.constantFrom(0, 1, 511, 512, 513) })
    .map((entry) => ({ ...entry, content: Buffer.alloc(entry.size, entry.size) })),
);

test("any entries are read as they were written, however the stream is cut", async () => {
  const property = fc.asyncProperty(
    fc.array(anyEntry),
    fc.integer({ min: 7, max: 3000 }),
    async (entries, chunkBytes) => {
      expect(await entriesOf(await buffer(writeArchive(entries)), chunkBytes)).toEqual(entries);
    },
  );
  await fc.assert(property, { seed: 7, numRuns: 60 });
});

test("an archive that is cut anywhere before its end is damaged", async () => {
  const entry = { kind: "file", path: "n".repeat(150), mode: 0, mtimeMs: 0, size: 600, content: Buffer.alloc(600) };
  const archive = await buffer(writeArchive([entry]));
  for (let length = 128; length <= archive.length - 1024; length += 128)
    await expect(entriesOf(archive.subarray(0, length))).rejects.toMatchObject({ code: "archive.damaged" });
});

test.for(["gnu", "pax", "ustar"])("long names are read from tar's own %s format", async (format, context) => {
  const cwd = mkdtempSync(join(tmpdir(), "execenv-archive-"));
  context.onTestFinished(() => rmSync(cwd, { recursive: true }));
  const [folder, target] = ["é".repeat(45), "t".repeat(format === "ustar" ? 100 : 300)];
  const path = `${folder}/${"f".repeat(90)}`;
  mkdirSync(join(cwd, folder));
  writeFileSync(join(cwd, path), "content");
  symlinkSync(target, join(cwd, "link"));
  expect(
    await entriesOf(execFileSync("tar", ["-cf", "-", `--format=${format}`, folder, "link"], { cwd })),
  ).toMatchObject([
    { kind: "directory", path: folder },
    { kind: "file", path, content: Buffer.from("content") },
    { kind: "symlink", path: "link", target },
  ]);
});

test("a size of 8 GiB or more is written so that tar reads it", () => {
  const size = 2 ** 33 + 5;
  const input = encodeHeader({
    type: "0",
    name: Buffer.from("big"),
    target: Buffer.alloc(0),
    mode: 0,
    size,
    seconds: 0,
  });
  expect(decodeHeader(input).size).toBe(size);
  expect(execFileSync("sh", ["-c", "tar -tvf - 2>&1 || true"], { input, encoding: "utf8" })).toContain(` ${size} `);
});

test("only names that form a tree are accepted", () => {
  const names = new NameChecker();
  const tree = { d: "directory", "d/..x": "file", "d/...": "file", "d/.\n": "file", l: "symlink" };
  for (const [path, kind] of Object.entries(tree)) names.validate({ path, kind });
  for (const path of [
    "",
    ".",
    "..",
    "/a",
    "d/",
    "d//a",
    "d/..",
    "d/./a",
    "a\0",
    "\ud800",
    "\udcc3\udca9",
    "d",
    "l/a",
    "d/..x/a",
    "x/a",
  ])
    expect(() => names.validate({ path, kind: "file" }), path).toThrow(/was refused/);
});
