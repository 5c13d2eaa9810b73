import {
  chmodSync,
  copyFileSync,
  existsSync,
  linkSync,
  mkdirSync,
  readdirSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { shellScript } from "../folders.ts";
import { installed } from "../programs/install.ts";

/** The user that runs commands on every server and target. The id is unlikely to be in use on this machine. */
export const USER = { name: "lab", id: 54321, home: "/home/lab", cwd: "/workspace" } as const;

/** Maps a path in a box to the file of this machine to put there, or to the target of a symbolic link to create. */
export type Programs = Map<string, { file: string } | { link: string }>;

/** Makes folders that the lab user can enter, whatever the caller's umask. */
export function makeFolder(path: string, mode = 0o755): void {
  if (existsSync(path)) return;
  makeFolder(dirname(path));
  mkdirSync(path);
  chmodSync(path, mode);
}

export function writeInto(root: string, path: string, content: string | Uint8Array, mode = 0o644): void {
  makeFolder(dirname(join(root, path)));
  rmSync(join(root, path), { force: true }); // a program here is a hard link, which every box shares
  writeFileSync(join(root, path), content);
  chmodSync(join(root, path), mode);
}

export function writeLines(root: string, path: string, lines: readonly string[]): void {
  writeInto(root, path, `${lines.join("\n")}\n`);
}

export function placePrograms(root: string, programs: Programs, place: (from: string, to: string) => void): void {
  for (const [path, source] of programs) {
    makeFolder(dirname(join(root, path)));
    if ("link" in source) symlinkSync(source.link, join(root, path));
    else place(source.file, join(root, path));
  }
}

/** Lays out `root`, which becomes a box's `/`, and `control`, which only root sees there, as `/.lab`. */
export function layOutBox(folder: string, programs: Programs, loginShell: string): void {
  const root = join(folder, "root");
  for (const path of [".lab", "dev", "proc", "root", "run/sshd", "usr/bin", "lib", USER.home, USER.cwd]) {
    makeFolder(join(root, path));
  }
  for (const path of ["tmp", "var/tmp"]) makeFolder(join(root, path), 0o1777);
  for (const name of ["bin", "sbin", "lib64"]) symlinkSync(`usr/${name}`, join(root, name));
  // /lib is a folder of links, not one link, so that libraries of this machine can be added to it.
  for (const name of readdirSync(installed("usr/lib"))) symlinkSync(`../usr/lib/${name}`, join(root, "lib", name));
  placePrograms(root, programs, linkOrCopy);
  writeAccounts(root, loginShell);
  layOutControl(folder);
}

/** Creates the `control` folder, with the programs and scripts that pid 1 of every box needs. */
export function layOutControl(folder: string): void {
  const control = join(folder, "control");
  makeFolder(control, 0o700);
  linkOrCopy(installed("usr/bin/busybox"), join(control, "busybox"));
  linkOrCopy(installed("usr/bin/tini-static"), join(control, "tini"));
  for (const name of ["serve", "revive"]) copyFileSync(shellScript(name), join(control, `${name}.sh`));
}

export function writeAccounts(root: string, loginShell: string): void {
  const { name, id, home } = USER;
  const files = {
    passwd: [
      "root:x:0:0::/root:/bin/sh",
      "sshd:x:100:65534::/run/sshd:/bin/false",
      `${name}:x:${id}:${id}::${home}:${loginShell}`,
    ],
    group: ["root:x:0:", "tty:x:5:", "nogroup:x:65534:", `${name}:x:${id}:`],
    shells: [loginShell],
    hosts: ["127.0.0.1 localhost"],
    "nsswitch.conf": ["passwd: files", "group: files", "shadow: files", "hosts: files"],
  };
  for (const [file, lines] of Object.entries(files)) writeLines(root, `etc/${file}`, lines);
}

function linkOrCopy(from: string, to: string): void {
  try {
    // Only the lab's own files are hard-linked. Others are copied, so that not even their link count changes.
    if (from.startsWith(installed())) return linkSync(from, to);
  } catch {
    // The link would cross file systems, or the file system has no hard links. Copy the file instead.
  }
  copyFileSync(from, to);
}
