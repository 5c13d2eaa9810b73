import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { unwrap, wrapEnv } from "@execenv/core";
import { encodeName } from "@execenv/core/adapter";
import { createHostEnv } from "@execenv/host";
import { onTestFinished } from "vitest";

export const SEED = Number(process.env.SEED ?? 1);

/** Fills a folder. A name that ends in `/` is a folder, and text that starts with `-> ` a link's target. */
export function plant(top, tree) {
  for (const [name, content] of Object.entries<string | Buffer>(tree)) {
    const path = join(top, name);
    mkdirSync(encodeName(name.endsWith("/") ? path : dirname(path)), { recursive: true });
    if (typeof content === "string" && content.startsWith("-> ")) symlinkSync(content.slice(3), encodeName(path));
    else if (!name.endsWith("/")) writeFileSync(encodeName(path), content);
  }
  return top;
}

function scratch() {
  const top = realpathSync(mkdtempSync(join(tmpdir(), "workspace-")));
  onTestFinished(() => rmSync(top, { recursive: true, force: true }));
  return top;
}

/** A host env whose `cwd` holds the tree. */
export function envWith(tree, options = {}) {
  const env = createHostEnv({ cwd: plant(scratch(), tree), ...options });
  onTestFinished(() => env.destroy());
  return env;
}

export const overriding = (env, overrides) => wrapEnv(env, overrides, { unlisted: "forward" });

export const pathsOf = (result) => unwrap(result).entries.map(({ relativePath }) => relativePath);

export const linesOf = (result) =>
  unwrap(result).matches.map(({ relativePath, line, text }) => `${relativePath}:${line}:${text}`);

/** A `PATH` with these programs and no others. */
export function pathWith(...programs) {
  const folder = scratch();
  for (const program of programs)
    symlinkSync(
      execFileSync("sh", ["-c", `command -v ${program}`], { encoding: "utf8" }).trim(),
      `${folder}/${program}`,
    );
  return folder;
}

export const lacks = (program) => {
  try {
    execFileSync(program, ["--version"]);
    return false;
  } catch {
    return !process.env.CI;
  }
};
