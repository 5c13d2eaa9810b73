import { execFileSync } from "node:child_process";
import { createHash, randomBytes } from "node:crypto";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { unwrap } from "@execenv/core";
import { decodeName, encodeName } from "@execenv/core/adapter";

export const TIME = 1_500_000_000;

/** Creates an empty folder on this machine, which is removed when the test ends. */
export function scratch({ onTestFinished }) {
  const folder = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), "execenv-copy-")));
  onTestFinished(() => {
    // Only root can empty a read-only folder as it is.
    execFileSync("chmod", ["-R", "u+rwX", folder]);
    fs.rmSync(folder, { recursive: true });
  });
  return folder;
}

export const file = (content = "x", mode = 0o644) => ({ content, mode });
export const folder = (mode = 0o755) => ({ mode });
export const link = (target) => ({ target });

/** Creates these entries below `root`; parents must come first. Each entry gets a different modification time. */
export function plant(root, entries) {
  fs.mkdirSync(root, { recursive: true });
  const all = Object.entries(entries).map(([path, entry]) => ({ ...entry, path: encodeName(`${root}/${path}`) }));
  for (const { path, content, target } of all) {
    if (target !== undefined) fs.symlinkSync(encodeName(target), path);
    else if (content !== undefined) fs.writeFileSync(path, content);
    else fs.mkdirSync(path);
  }
  for (const [index, { path, mode }] of all.entries()) {
    if (mode !== undefined) fs.chmodSync(path, mode);
    fs.lutimesSync(path, TIME, TIME + index);
  }
  return root;
}

const LONG = "d".repeat(200);
const ODD_NAMES = ["a\nb", "ends\n", "cr\r", "-n", "--help", "b\\n", "ends\\", "*", "[a]", " s ", "..x", "it's", "a:b"];
/** Pairs of names that a program would confuse if it interpreted backslash escapes. */
const ESCAPED_NAMES = ["x\\y", "x\\\\y", "t\\t", "t\t"];
const WIDE_NAMES = ["\udcff\udcfe", "é", "e\u0301", "😀", ...[97, 98, 99, 100, 101].map((size) => "n".repeat(size))];

/** Creates a tree with the names and kinds of entry that tar programs and shells tend to get wrong. */
export function plantAwkwardTree(root) {
  plant(root, {
    ...Object.fromEntries([...ODD_NAMES, ...ESCAPED_NAMES, ...WIDE_NAMES].map((name) => [name, file(name)])),
    "-odd\n\udc80": folder(0o1777),
    "-odd\n\udc80/in": file(),
    "-odd\n\udc80/empty": folder(0o700),
    [LONG]: folder(),
    [`${LONG}/${LONG}`]: folder(),
    [`${LONG}/${LONG}/${"f".repeat(255)}`]: file(),
    [`${LONG}/${LONG}/far`]: link("\udcff\n".repeat(100)),
    "read-only": folder(0o555),
    "read-only/file": file("kept", 0o400),
    "read-only/absolute": link("/no/such/place"),
    empty: file(""),
    block: file(randomBytes(512), 0o666),
    large: file(randomBytes(700_001), 0o755),
    up: link("../no-such-place"),
    loop: link("loop"),
    self: link("."),
    unfolded: link("./a//b/../"),
  });
  fs.linkSync(`${root}/large`, `${root}/large-again`);
  fs.chmodSync(root, 0o751);
  fs.utimesSync(root, TIME, TIME);
  return root;
}

const digest = (bytes) => createHash("sha256").update(bytes).digest("hex");

/** Describes every property that a copy must keep, by relative path, using `node:fs`. The root is "". */
export function describeLocal(root, path = "", into = {}) {
  const bytes = encodeName(path ? `${root}/${path}` : root);
  const stats = fs.lstatSync(bytes);
  const facts = { mode: stats.mode & 0o7777, seconds: Math.floor(stats.mtimeMs / 1000) };
  if (stats.isSymbolicLink())
    into[path] = { kind: "symlink", ...facts, target: decodeName(fs.readlinkSync(bytes, "buffer")) };
  else if (stats.isFile()) into[path] = { kind: "file", ...facts, digest: digest(fs.readFileSync(bytes)) };
  else if (!stats.isDirectory()) into[path] = { kind: "other", ...facts };
  else {
    into[path] = { kind: "directory", ...facts };
    for (const name of fs.readdirSync(bytes, "buffer").map(decodeName))
      describeLocal(root, path ? `${path}/${name}` : name, into);
  }
  return into;
}

/** Like {@link describeLocal}, using an env's file calls. */
export async function describeIn(env, root) {
  const infos = [unwrap(await env.fileInfo(root)), ...unwrap(await env.walk(root)).entries];
  const described = infos.map(async ({ path, kind, mode, mtimeMs }) => [
    path.slice(root.length + 1),
    {
      kind,
      mode,
      seconds: Math.floor(mtimeMs / 1000),
      ...(kind === "symlink" && { target: unwrap(await env.readLink(path)) }),
      ...(kind === "file" && { digest: digest(unwrap(await env.readBinaryFile(path))) }),
    },
  ]);
  return Object.fromEntries(await Promise.all(described));
}

export function withoutTimes(description) {
  return Object.fromEntries(
    Object.entries(description).map(([path, facts]) => [path, { ...facts, seconds: undefined }]),
  );
}
