import { copyFileSync, readdirSync, renameSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { type Box, startBox } from "../boxes/box.ts";
import { layOutBox, makeFolder, type Programs, USER, writeInto } from "../boxes/root-tree.ts";
import { programsOf } from "../boxes/userlands.ts";
import { shellScript } from "../folders.ts";

/** The one folder that the shell user may write to. */
export const WRITABLE = "/data/local/tmp";

/** Android's shell user. Its uid is the lab's, as 2000 may be taken here. Only the group `readproc` has an effect. */
export const SHELL_USER = { id: USER.id, groups: { log: 1007, adb: 1011, inet: 3003, readproc: 3009 } } as const;

/** Starts a box with mksh and toybox alone, laid out like Android. */
export function startAndroidBox(tmpfs: Readonly<Record<string, string>> | undefined): Promise<Box> {
  return startBox("adb", async (folder) => {
    layOutBox(folder, movedToSystemBin(await programsOf("mksh-toybox", [], [])), "/bin/sh");
    layOutLikeAndroid(join(folder, "root"));
    copyFileSync(shellScript("prepare-android"), join(folder, "control/prepare"));
    return { tmpfs };
  });
}

function movedToSystemBin(programs: Programs): Programs {
  return new Map([...programs].map(([path, source]) => [path.replace("/usr/bin/", "/system/bin/"), source]));
}

function layOutLikeAndroid(root: string): void {
  const kept = [".lab", "dev", "etc", "home", "lib", "lib64", "proc", "system", "usr", "workspace"];
  const removed = [...readdirSync(root).filter((name) => !kept.includes(name)), "usr/bin"];
  for (const path of removed) rmSync(join(root, path), { recursive: true });
  renameSync(join(root, "etc"), join(root, "system/etc"));
  for (const name of ["bin", "etc"]) symlinkSync(`/system/${name}`, join(root, name));
  makeFolder(join(root, "data"), 0o771);
  makeFolder(join(root, "data/local"), 0o751);
  makeFolder(join(root, WRITABLE), 0o771);

  const { id, groups } = SHELL_USER;
  const groupLines = Object.entries({ root: 0, shell: id, ...groups }).map(([name, gid]) => `${name}:x:${gid}:\n`);
  writeInto(root, "system/etc/passwd", `root:x:0:0::/:/bin/sh\nshell:x:${id}:${id}::/:/bin/sh\n`);
  writeInto(root, "system/etc/group", groupLines.join(""));
}
