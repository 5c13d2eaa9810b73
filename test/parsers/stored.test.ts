import fc from "fast-check";
import { expect, test } from "vitest";
import { liveHolder, newRecord, readRecord, serialize } from "../../packages/sessions/src/record.ts";
import { element, textsOfElements } from "../../packages/sessions/src/store/s3/xml.ts";
import { damaged, holds, misshapen, textOf } from "./properties.ts";

const snapshot = { id: "one", createdAt: "2026-01-02T03:04:05.000Z", sha256: "ab", size: 9, entries: 2 };
const RECORD = {
  ...newRecord("s"),
  incarnation: "i",
  revision: "r",
  epoch: "e",
  createdAt: snapshot.createdAt,
  holder: { token: "t", leaseMs: 1000, host: "h", pid: 2, process: "p" },
  latest: "one",
  snapshots: [snapshot],
};

const read = (text) => readRecord({ name: "store", read: async () => ({ text, tag: "t", ageMs: 0 }) }, "s", undefined);

test("a session's record is read as it was written", async () => {
  expect((await read(serialize(RECORD))).record).toEqual(RECORD);
});

test("a record that is damaged or misshapen gives what the types promise, or one of its errors", () =>
  holds(
    fc.oneof(misshapen(RECORD).map(serialize), damaged(fc.constant(Buffer.from(serialize(RECORD)))).map(String)),
    async (text) => {
      const found = await read(text).catch((error) => error);
      if (found instanceof Error)
        return expect(found.code).toMatch(/^(snapshot\.(damaged|newer_version)|session\.mismatch)$/);
      const { incarnation, snapshots, createdAt } = found.record;
      expect(() => liveHolder(found)).not.toThrow();
      for (const name of [incarnation, ...snapshots.map(({ id }) => id)]) expect(name).toMatch(/^\w[\w.-]*$/);
      for (const date of [createdAt, ...snapshots.map((each) => each.createdAt)]) expect(date).toBeTypeOf("string");
      for (const count of snapshots.flatMap(({ size, entries }) => [size, entries]))
        expect(`${count}`).toMatch(/^\d+$/);
    },
    30,
  ));

test("a text of S3's XML is read however its characters are escaped", () => {
  const names = { "&": "amp", "<": "lt", ">": "gt", '"': "quot", "'": "apos" };
  const ways = [
    (character) => element("K", character).slice(3, -4),
    (character) => (names[character] ? `&${names[character]};` : character),
    (character) => `&#${character.codePointAt(0)};`,
    (character) => `&#x${character.codePointAt(0).toString(16).toUpperCase()};`,
  ];
  const texts = fc.array(textOf("a", "&", "<", ">", '"', "'", "\n", "é", "😀", "&amp;", "&#38;", "</K>"));
  return holds(fc.tuple(texts, fc.constantFrom(...ways)), ([all, escape]) => {
    const xml = all.map((text) => `<K>${Array.from(text, escape).join("")}</K><Key>other</Key>`).join("\n");
    expect(textsOfElements(xml, "K")).toEqual(all);
  });
});

test("what is no escape of XML is left as it is", () =>
  holds(textOf("&", "&#", "&#x", "&#9999999;", "&#xFFFFFF;", "&constructor;", "z", ";"), (text) => {
    expect(textsOfElements(`<K>${text}</K>`, "K")).toEqual([text]);
  }));
