import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { decodeName } from "@execenv/core/adapter";
import fc from "fast-check";
import { expect, test } from "vitest";
import { encodeHeader, paddingAfter } from "../../packages/workspace/src/archive/header.ts";
import { readArchive } from "../../packages/workspace/src/archive/read-archive.ts";
import { writeArchive } from "../../packages/workspace/src/archive/write-archive.ts";
import { anyBytes, chunking, damaged, holds, streamOf } from "./properties.ts";

const END = Buffer.alloc(1024);

async function entriesOf(chunks) {
  const entries = [];
  for await (const { content, ...entry } of readArchive(chunks)) {
    entries.push(
      content ? { ...entry, content: await buffer(content instanceof Uint8Array ? [content] : content) } : entry,
    );
  }
  return entries;
}

function member(type, data, size = data.length) {
  const header = encodeHeader({ type, name: Buffer.from("n"), target: Buffer.alloc(0), mode: 0o644, size, seconds: 1 });
  return Buffer.concat([header, data, Buffer.alloc(paddingAfter(data.length))]);
}

/** A pax record. It starts with its own length, which includes the three digits of that length. */
const paxRecord = ([key, value]) => `${String(key.length + value.length + 6).padStart(3, "0")} ${key}=${value}\n`;

const name = fc
  .tuple(fc.uint8Array({ min: 1, maxLength: 8 }), fc.constantFrom(0, 88, 94, 97, 98, 99, 200))
  .map(([bytes, length]) => decodeName(bytes).replaceAll("/", "_") + "n".repeat(length));
const facts = { path: name, mtimeMs: fc.nat().map((seconds) => seconds * 1000) };
const mode = fc.nat(0o77).map((bits) => 0o700 + bits);
const anyEntry = fc.oneof(
  fc.record({ ...facts, mode, kind: fc.constant("directory") }),
  fc.record({
    ...facts,
    mode: fc.constant(0o777),
    kind: fc.constant("symlink"),
    target: name.map((text) => `t${text}`),
  }),
  fc
    .record({ ...facts, mode, kind: fc.constant("file"), size: fc.constantFrom(0, 1, 511, 512, 513) })
    .map((entry) => ({ ...entry, content: Buffer.alloc(entry.size, entry.size) })),
);
const tree = fc
  .array(anyEntry, { minLength: 1 })
  .map((entries) => entries.map((entry, index) => ({ ...entry, path: index + entry.path })));

test("what GNU tar extracts from our archive, and packs again in its own formats, is what we wrote", () =>
  holds(
    fc.tuple(tree, fc.constantFrom("gnu", "oldgnu", "pax"), chunking),
    async ([entries, format, sizes]) => {
      const cwd = mkdtempSync(join(tmpdir(), "execenv-archive-"));
      try {
        const script = `tar -xpf - --warning=no-timestamp && LC_ALL=C tar -cf - --sort=name --format=${format} .`;
        const packed = execFileSync("sh", ["-c", script], { cwd, input: await buffer(writeArchive(entries)) });
        const [_root, ...read] = await entriesOf(streamOf(packed, sizes));
        expect(new Set(read)).toEqual(new Set(entries));
      } finally {
        rmSync(cwd, { recursive: true });
      }
    },
    1,
  ));

async function expectSoundOrDamaged(archive, sizes) {
  const outcome = await entriesOf(streamOf(archive, sizes)).catch((error) => error);
  if (outcome instanceof Error)
    return expect(outcome).toMatchObject({ code: expect.stringMatching(/^archive\.(damaged|unsafe_entry)$/) });
  for (const { mode, mtimeMs, size, content, target = "" } of outcome) {
    expect([Number.isSafeInteger(mode) && mode >= 0, Number.isFinite(mtimeMs)]).toEqual([true, true]);
    expect([content?.length, target.includes("\0")]).toEqual([size, false]);
  }
}

test("an archive with any bytes changed gives sound entries, or is damaged", () => {
  const archive = fc
    .array(anyBytes, { minLength: 1 })
    .map((all) => Buffer.concat([...all.map((data) => member("0", data)), END]));
  return holds(damaged(archive), (bytes) => expectSoundOrDamaged(bytes, [700]));
});

test("so does a header with any field changed and its checksum made right", () => {
  const field = fc.constantFrom(100, 124, 136, 156, 257, 345);
  const bytes = fc.oneof(
    anyBytes,
    fc.constantFrom(0x80, 0xff, 0x37, 0x20).map((byte) => Buffer.alloc(12, byte)),
  );
  return holds(fc.tuple(field, bytes), ([at, value]) => {
    const archive = Buffer.concat([member("0", Buffer.from("text")), END]);
    value.copy(archive, at, 0, at === 100 ? 8 : 12);
    const sum = archive
      .subarray(0, 512)
      .fill(" ", 148, 156)
      .reduce((total, byte) => total + byte);
    archive.write(`${sum.toString(8).padStart(6, "0")}\0`, 148);
    return expectSoundOrDamaged(archive, [700]);
  });
});

test("so does an extended header with any records", () => {
  const key = fc.constantFrom("path", "linkpath", "mtime", "size", "other");
  const value = fc.constantFrom(
    "",
    "0",
    "4",
    "-1.5",
    "1e999",
    "x",
    "a\0b",
    "a\n9 b=c",
    "9".repeat(15),
    "9".repeat(400),
  );
  const records = fc
    .array(fc.tuple(key, value), { maxLength: 3 })
    .map((all) => Buffer.from(all.map(paxRecord).join("")));
  return holds(fc.tuple(fc.oneof(records, damaged(records)), fc.constantFrom("0", "2", "5")), ([data, type]) =>
    expectSoundOrDamaged(Buffer.concat([member("x", data), member(type, Buffer.alloc(0)), END]), [700]),
  );
});

test.for([
  ["a pax header of 8 GiB", member("x", Buffer.alloc(0), 2 ** 33)],
  ["a long name of 8 GiB", member("L", Buffer.alloc(0), 2 ** 33)],
  ["pax headers without end", member("x", Buffer.from(paxRecord(["other", "v".repeat(900)]).repeat(1000)))],
  ["zeros without end", Buffer.alloc(2 ** 16)],
])("%s is refused within a few MiB", async ([, bytes]) => {
  let sent = 0;
  async function* repeated() {
    for (; sent < 2 ** 24; sent += bytes.length) yield bytes;
  }
  await expect(entriesOf(repeated())).rejects.toMatchObject({ code: "archive.damaged" });
  expect(sent).toBeLessThan(2 ** 23);
});
