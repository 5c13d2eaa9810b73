import { readdirSync } from "node:fs";
import { join } from "node:path";
import { unpackDebian } from "../programs/debian.ts";
import { install } from "../programs/install.ts";
import { fillOnce, programFolder } from "../programs/program-folder.ts";

const PACKAGES = ["adb", "android-libbase", "android-libboringssl", "android-libcutils", "android-liblog"];

export async function installAdb(): Promise<void> {
  await Promise.all([fillOnce(programFolder(PACKAGES), (staging) => unpackDebian(PACKAGES, staging)), install()]);
}

/** The argv that runs Debian's adb with its unpacked libraries. A wrapper script would slow adb in the benchmark. */
export function adbProgram(): string[] {
  const usr = join(programFolder(PACKAGES), "usr");
  const find = (folder: string, pattern: RegExp): string =>
    join(folder, readdirSync(folder).find((name) => pattern.test(name)) ?? "");
  const libraries = find(join(usr, "lib"), /-linux-/);
  return [find(libraries, /^ld-/), "--library-path", `${libraries}:${libraries}/android`, join(usr, "bin/adb")];
}
