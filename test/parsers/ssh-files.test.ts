import { spawnSync } from "node:child_process";
import { createHmac } from "node:crypto";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { afterAll, expect, test } from "vitest";
import { parseDirectives } from "../../packages/ssh/src/config/directives.ts";
import { isEntryFor, readKnownHosts, recordHostKey } from "../../packages/ssh/src/host-keys/known-hosts.ts";
import { holds, textOf } from "./properties.ts";

const folder = mkdtempSync(join(tmpdir(), "execenv-ssh-files-"));
const file = join(folder, "file");
afterAll(() => rmSync(folder, { recursive: true }));

const KEY = Buffer.concat([Buffer.from("\0\0\0\x0bssh-ed25519\0\0\0\x20"), Buffer.alloc(32, 7)]);
const ENCODED = KEY.toString("base64");
const SALT = Buffer.alloc(20, 1);
const mostly = (usual, ...odd) =>
  fc.oneof({ arbitrary: usual, weight: 5 }, { arbitrary: fc.constantFrom(...odd), weight: 1 });

const host = fc.constantFrom("a", "ab", "a.b", "[a]:22", "k");
const pattern = fc.oneof(
  host,
  textOf("a", "A", "b", "*", "*", "?", ".", "!", "\u212a").map((text) => text.slice(0, 3)),
);
const hashed = host.map(
  (name) => `|1|${SALT.toString("base64")}|${createHmac("sha1", SALT).update(name).digest("base64")}`,
);
const gap = mostly(fc.constantFrom(" ", "\t", " \t"), "\u00a0", "\f");
const line = fc
  .tuple(
    mostly(fc.constant(""), " ", "\t", "#", "\ufeff", "\u00a0"),
    mostly(fc.constant(""), "@revoked ", "@cert-authority ", "@other ", "@revoked @revoked "),
    fc.oneof(hashed, fc.array(pattern, { minLength: 1, maxLength: 3 }).map(String)),
    gap,
    mostly(fc.constant("ssh-ed25519"), "ssh-rsa", "x"),
    gap,
    mostly(fc.constant(ENCODED), "", "AAAA", `${ENCODED}!`),
    mostly(fc.constant(""), " comment", "\r", " # a b"),
  )
  .map((parts) => parts.join(""));

async function linesFor(name) {
  return (await readKnownHosts(file)).filter((entry) => isEntryFor(name, entry));
}

// Without -l, ssh-keygen does not read the key, and so finds lines that ssh passes over.
function linesBySshKeygen(name) {
  const { stdout } = spawnSync("ssh-keygen", ["-l", "-F", name, "-f", file], { encoding: "utf8" });
  return [...stdout.matchAll(/^# Host .* found: line (\d+) (\w*)/gm)].map(([, number, mark]) => `${number}${mark}`);
}

test("known_hosts has the lines for a host that ssh-keygen finds", () =>
  holds(
    fc.tuple(fc.array(line, { minLength: 60, maxLength: 60 }), host),
    async ([lines, name]) => {
      writeFileSync(file, `${lines.join("\n")}\n`);
      const marks = { revoked: "REVOKED", "cert-authority": "CA" };
      const ours = (await linesFor(name)).map(({ line, marker }) => `${line}${marks[marker] ?? ""}`);
      const theirs = linesBySshKeygen(name);
      const only = (left, right) =>
        left.filter((one) => !right.includes(one)).map((one) => lines[Number.parseInt(one, 10) - 1]);
      expect({ ours: only(ours, theirs), theirs: only(theirs, ours) }).toEqual({ ours: [], theirs: [] });
    },
    1,
  ));

test("a key that is recorded after any bytes is found for its host, and for no other", () =>
  holds(
    fc.tuple(
      fc.uint8Array(),
      fc.constantFrom("a", "[a]:22", "é", "*", "a*", "?", "!a", "a,b", "#a", "@a", "|1|", "a b", "a\nb"),
      fc.boolean(),
    ),
    async ([before, name, isHashed]) => {
      writeFileSync(file, before);
      await recordHostKey(file, name, KEY, isHashed);
      expect(await linesFor(name)).toMatchObject([{ key: KEY, marker: undefined }]);
      for (const other of ["b", "ab"]) expect(await linesFor(other)).toEqual([]);
    },
    2,
  ));

test("a line of ssh_config has the words that ssh finds in it, or both refuse it", () => {
  const words = textOf("a", "b", "a", " ", "\t", '"', "'", "\\", "#", "=", "\u00a0");
  const parts = fc.tuple(
    fc.constantFrom("", " \t"),
    fc.constantFrom(" ", "=", " = ", "\t"),
    words,
    fc.constantFrom("", " ", "\r", "\f"),
  );
  return holds(
    parts,
    ([lead, separator, rest, end]) => {
      const text = `${lead}SendEnv${separator}a${rest}${end}\n`;
      writeFileSync(file, text);
      const { status, stdout, stderr } = spawnSync("ssh", ["-G", "-F", file, "127.0.0.1"], { encoding: "utf8" });
      // That error is about a value's meaning, and this test is only about how a line is split into words.
      fc.pre(!stderr.includes("Invalid environment name"));
      const parse = () => parseDirectives(text, file)[0].words;
      if (status === 0) expect(parse()).toEqual([...stdout.matchAll(/^sendenv (.*)$/gm)].map(([, word]) => word));
      else expect(parse).toThrow("is wrong at");
    },
    1,
  );
});

test("a line of ssh_config with a million spaces is read", () => {
  expect(parseDirectives(`Host a${" ".repeat(1e6)}b\n`, file)).toMatchObject([{ words: ["a", "b"] }]);
});
