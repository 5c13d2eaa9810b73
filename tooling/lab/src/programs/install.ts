import { existsSync } from "node:fs";
import { mkdir, readdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { findProgram } from "../system/machine.ts";
import { unpackDebian } from "./debian.ts";
import { fillOnce, programFolder } from "./program-folder.ts";

/** The packages whose programs make up a GNU userland. */
export const GNU_PACKAGES = ["coreutils", "diffutils", "findutils", "grep", "gzip", "sed", "tar", "util-linux"];

const PACKAGES = [
  ...GNU_PACKAGES,
  "bash",
  "dash",
  "fish",
  "fish-common",
  "mksh",
  "tcsh",
  "zsh",
  "zsh-common",
  "busybox-static",
  "toybox",
  "tini",
  "hostname",
  "libc-bin",
  "mawk",
  "ncurses-base",
  "perl-base",
  "procps",
  "dropbear-bin",
  "libpam-modules",
  "openssh-client",
  "openssh-server",
  "openssh-sftp-server",
];
const LAUNCHED = ["ssh", "ssh-add", "ssh-agent", "ssh-keygen", "toybox"];

const FOLDER = programFolder(PACKAGES);

/** A path in the unpacked packages. */
export function installed(...parts: string[]): string {
  return join(FOLDER, ...parts);
}

export function isInstalled(): boolean {
  return existsSync(installed());
}

/** Why the packages are not there and cannot be fetched, with the remedy. */
export function installObstacle(): string | undefined {
  if (isInstalled() || findProgram("apt-get") !== undefined) return undefined;
  return "The lab fetches its programs with apt-get, which this machine lacks. Run it on Debian 12.";
}

/** An OpenSSH client program: the machine's own, or else the lab's. */
export function clientProgram(name: string): string {
  return findProgram(name) ?? installed("launchers", name);
}

/** Unpacks the Debian packages that boxes are made of, unless that is done. */
export function install(): Promise<void> {
  return fillOnce(installed(), async (staging) => {
    const obstacle = installObstacle();
    if (obstacle !== undefined) throw new Error(obstacle);
    await unpackDebian(PACKAGES, staging);
    await writeLaunchers(join(staging, "tree"));
  });
}

/** Scripts that run unpacked programs on the unpacked libraries, outside any box. */
async function writeLaunchers(tree: string): Promise<void> {
  const libraries = (await readdir(join(tree, "usr/lib"))).find((name) => name.includes("-linux-")) ?? "";
  const loader = (await readdir(join(tree, "usr/lib", libraries))).find((name) => name.startsWith("ld-")) ?? "";
  const usr = '"$(dirname "$0")"/../usr';
  const folder = `${usr}/lib/${libraries}`;
  await mkdir(join(tree, "launchers"));
  for (const name of LAUNCHED) {
    const script = `#!/bin/sh\nexec ${folder}/${loader} --library-path ${folder} ${usr}/bin/${name} "$@"\n`;
    await writeFile(join(tree, "launchers", name), script, { mode: 0o755 });
  }
}
