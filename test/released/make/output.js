import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { unwrap } from "@execenv/core";

export const fixture = (name) => fileURLToPath(new URL(`../fixtures/${name}`, import.meta.url));

export const lab = JSON.parse(process.env.LAB);

export const newFolder = () => mkdtempSync(join(tmpdir(), "folder-"));

export function write(name, content) {
  mkdirSync(dirname(fixture(name)), { recursive: true });
  writeFileSync(fixture(name), content);
}

export const writeJson = (name, value) => write(name, `${JSON.stringify(value, undefined, 2)}\n`);

/** Git would lose modes, empty folders, and names that differ only in case. The old times make every lease a lapsed one. */
export function writeTar(name, folder) {
  write(name, execFileSync("tar", ["-cz", "--sort=name", "--numeric-owner", "--mtime=2020-01-01", "-C", folder, "."]));
}

export async function run(env, command) {
  const { exitCode, stdout, stderr } = unwrap(await env.exec(command));
  if (exitCode !== 0) throw new Error(`${command} ended with ${exitCode}: ${stderr}`);
  return stdout;
}
