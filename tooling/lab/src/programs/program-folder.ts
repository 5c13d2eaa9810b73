import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, rename, rm } from "node:fs/promises";
import { basename, join } from "node:path";
import { labFolder } from "../folders.ts";
import { withLock } from "../state/lock.ts";

const LAYOUT_VERSION = 1;

/** The folder for this list of packages. A changed list gets a new folder, so running servers keep their programs. */
export function programFolder(packages: readonly string[]): string {
  const digest = createHash("sha256").update(packages.join()).digest("hex").slice(0, 8);
  return labFolder("programs", `v${LAYOUT_VERSION}-${digest}`);
}

/** Creates `folder` atomically unless it exists: `fill` builds `staging/tree`, which is then renamed to `folder`. */
export async function fillOnce(folder: string, fill: (staging: string) => Promise<void>): Promise<void> {
  if (existsSync(folder)) return;
  await withLock(`install of ${basename(folder)}`, async () => {
    if (existsSync(folder)) return;
    const staging = `${folder}-staging`;
    await rm(staging, { recursive: true, force: true });
    await mkdir(staging, { recursive: true });
    try {
      await fill(staging);
      await rename(join(staging, "tree"), folder);
    } finally {
      await rm(staging, { recursive: true, force: true });
    }
  });
}
