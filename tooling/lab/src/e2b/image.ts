import { chownSync, copyFileSync, readFileSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { makeFolder, writeInto, writeLines } from "../boxes/root-tree.ts";
import { shellScript } from "../folders.ts";
import { installed } from "../programs/install.ts";
import { DEFAULT_USER } from "./templates.ts";

const { name, id, home } = DEFAULT_USER;

const ETC = {
  passwd: ["root:x:0:0:root:/root:/bin/bash", `${name}:x:${id}:${id}::${home}:/bin/bash`],
  group: ["root:x:0:", `sudo:x:27:${name}`, `${name}:x:${id}:`],
  hosts: ["127.0.0.1 localhost", "127.0.1.1 e2b.local"],
  "nsswitch.conf": ["passwd: files", "group: files", "hosts: files"],
  // As on Debian, a login shell replaces the PATH that it was given.
  profile: ["export PATH=/usr/local/bin:/usr/bin:/bin"],
};

const LINKS = {
  bin: "usr/bin",
  sbin: "usr/sbin",
  lib: "usr/lib",
  lib64: "usr/lib64",
  "dev/fd": "/proc/self/fd",
  "dev/ptmx": "pts/ptmx",
  "dev/stdin": "/proc/self/fd/0",
  "dev/stdout": "/proc/self/fd/1",
  "dev/stderr": "/proc/self/fd/2",
};

/**
 * Creates the folders from which `e2b-sandbox.sh` builds a sandbox's root: `skeleton` is copied, and `/usr` is
 * `additions` overlaid on `programs`.
 */
export function layOutImage(folder: string): void {
  layOutSkeleton(join(folder, "skeleton"));
  makeFolder(join(folder, "disk"));
  symlinkSync(installed(), join(folder, "programs"));
  const script = shellScript("e2b-sandbox");
  copyFileSync(script, join(folder, "sandbox.sh"));
  const additions = join(folder, "additions");
  writeInto(additions, "bin/envd", readFileSync(join(dirname(script), "e2b-envd.pl")));
  writeInto(additions, "bin/terminal.pl", readFileSync(join(dirname(script), "terminal.pl")));
  makeFolder(join(additions, "local/bin"), 0o777);
}

function layOutSkeleton(root: string): void {
  for (const path of ["dev/shm", "dev/pts", "proc", "run", "usr", home]) makeFolder(join(root, path));
  for (const path of ["tmp", "var/tmp"]) makeFolder(join(root, path), 0o1777);
  makeFolder(join(root, "root"), 0o700);
  chownSync(join(root, home), id, id);
  for (const [path, target] of Object.entries(LINKS)) symlinkSync(target, join(root, path));
  for (const [file, lines] of Object.entries(ETC)) writeLines(root, `etc/${file}`, lines);
}
