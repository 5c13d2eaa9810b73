import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, readdir, rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { labFolder, shellScript } from "./folders.ts";
import { withLock } from "./lock.ts";
import { findProgram, run } from "./machine.ts";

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
  "procps",
  "dropbear-bin",
  "libpam-modules",
  "openssh-client",
  "openssh-server",
  "openssh-sftp-server",
];
const LAUNCHED = ["ssh", "ssh-add", "ssh-agent", "ssh-keygen", "toybox"];
const LAYOUT_VERSION = 1;

/** A path in the unpacked packages. Another list of packages gets another folder, so running servers keep theirs. */
export function installed(...parts: string[]): string {
  const digest = createHash("sha256").update(PACKAGES.join()).digest("hex").slice(0, 8);
  return labFolder("programs", `v${LAYOUT_VERSION}-${digest}`, ...parts);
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

/** Unpacks the lab's Debian packages, unless that is done. The machine's packages and apt lists stay as they are. */
export async function install(): Promise<void> {
  if (isInstalled()) return;
  const obstacle = installObstacle();
  if (obstacle !== undefined) throw new Error(obstacle);
  await withLock("install", async () => {
    if (isInstalled()) return;
    const staging = labFolder("programs", "staging");
    await rm(staging, { recursive: true, force: true });
    try {
      await download(staging);
      await run("sh", [shellScript("unpack"), "debs", "tree"], staging);
      await writeLaunchers(join(staging, "tree"));
      await rename(join(staging, "tree"), installed());
    } catch (cause) {
      const detail = cause instanceof Error ? cause.message.trim() : String(cause);
      throw new Error(`The lab could not fetch its packages. Check that apt reaches Debian 12.\n${detail}`, { cause });
    } finally {
      await rm(staging, { recursive: true, force: true });
    }
  });
}

async function download(staging: string): Promise<void> {
  for (const folder of ["lists/partial", "cache", "debs"]) await mkdir(join(staging, folder), { recursive: true });
  // The machine's hooks would act on the machine's own cache.
  const hooks = ["Pre-Invoke", "Post-Invoke", "Post-Invoke-Success"].map((hook) => `#clear APT::Update::${hook};\n`);
  await writeFile(join(staging, "apt.conf"), hooks.join(""));
  const settings = [
    `Dir::State::Lists=${join(staging, "lists")}`,
    `Dir::Cache=${join(staging, "cache")}`,
    "Dir::Cache::pkgcache=pkgcache.bin",
    "Dir::State::status=/dev/null", // as if nothing were installed
    "APT::Sandbox::User=root", // apt's own user may be unable to reach the checkout
    "Acquire::Languages=none",
  ];
  const options = ["-c", join(staging, "apt.conf"), ...settings.flatMap((setting) => ["-o", setting])];
  await run("apt-get", [...options, "-qq", "--error-on=any", "update"]);
  await run("apt-get", [...options, "-qq", "download", ...(await withLibraries(options))], join(staging, "debs"));
}

/** Follows only dependencies on libraries: the rest (Python for fish, systemd's helpers for sshd) is never run. */
async function withLibraries(aptOptions: string[]): Promise<Set<string>> {
  const found = new Set<string>();
  let next = PACKAGES;
  while (next.length > 0) {
    for (const name of next) found.add(name);
    const listing = await run("apt-cache", [...aptOptions, "depends", "--important", ...next]);
    const libraries = listing.match(/(?<=Depends: )z?lib[^\s:]+/g) ?? [];
    next = [...new Set(libraries)].filter((name) => !found.has(name));
  }
  return found;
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
