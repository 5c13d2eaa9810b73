import { mkdirSync, mkdtempSync, realpathSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { err, FileError, wrapEnv } from "@execenv/core";
import { createHostEnv } from "@execenv/host";
import { onTestFinished } from "vitest";
import { guardEnv } from "../src/index.ts";

/** Fills a folder. A name that ends in `/` is a folder, and a value that starts with `-> ` a link's target. */
export function plant(top, tree) {
  for (const [name, content] of Object.entries<string>(tree)) {
    const path = join(top, name);
    mkdirSync(name.endsWith("/") ? path : dirname(path), { recursive: true });
    if (content.startsWith("-> ")) symlinkSync(content.slice(3).replace("$TOP", top), path);
    else if (!name.endsWith("/")) writeFileSync(path, content);
  }
}

/** A tree with `ws` as the `cwd` and the only root, `home` as the home, and `out` beside them. */
export function setUp(tree = {}, policy = {}, wrap = (env) => env) {
  const top = realpathSync(mkdtempSync(join(tmpdir(), "guard-")));
  plant(top, { "ws/": "", "home/": "", "out/f": "outside", ...tree });
  const inner = createHostEnv({ cwd: `${top}/ws`, env: { HOME: `${top}/home` } });
  onTestFinished(async () => {
    await inner.destroy();
    rmSync(top, { recursive: true, force: true });
  });
  return { top, inner, env: guardEnv(wrap(inner), { roots: ["."], commands: "deny", checkThenAct: false, ...policy }) };
}

export const overriding = (overrides) => (env) => wrapEnv(env, overrides, { unlisted: "forward" });

export const failing = (code) => async () => err(new FileError(code, "It failed."));

/** `ok`, a denial's reason, or another error's code. */
export async function outcome(call) {
  const result = await call;
  if (result.ok) return "ok";
  return result.error.code === "policy_denied" ? (result.error.reason ?? "policy_denied") : result.error.code;
}

async function* chunks() {
  yield Buffer.from("new");
}

export const READS = {
  readTextFile: (files, path) => files.readTextFile(path),
  readBinaryFile: (files, path) => files.readBinaryFile(path),
  readStream: (files, path) => files.readStream(path),
  openBound: (files, path) => files.openBound(path),
  fileInfo: (files, path) => files.fileInfo(path),
  listDir: (files, path) => files.listDir(path),
  walk: (files, path) => files.walk(path),
  exists: (files, path) => files.exists(path),
  readLink: (files, path) => files.readLink(path),
  canonicalPath: (files, path) => files.canonicalPath(path),
  canonicalChain: (files, path) => files.canonicalChain(path),
};

export const CHANGES = {
  writeFile: (files, path) => files.writeFile(path, "new"),
  writeStream: (files, path) => files.writeStream(path, chunks()),
  appendFile: (files, path) => files.appendFile(path, "new"),
  setMode: (files, path) => files.setMode(path, 0o700),
  createSymlink: (files, path) => files.createSymlink("x", path),
  createDir: (files, path) => files.createDir(path),
  remove: (files, path) => files.remove(path, { recursive: true, force: true }),
  renameFrom: (files, path) => files.renameFile(path, "moved"),
  renameTo: (files, path) => files.renameFile("spare", path),
};

/** The distinct outcomes of these calls on one path. */
export async function outcomesOf(calls, files, path) {
  return [...new Set(await Promise.all(Object.values<Function>(calls).map((call) => outcome(call(files, path)))))];
}
