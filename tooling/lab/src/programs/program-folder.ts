import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, rename, rm } from "node:fs/promises";
import { basename, join } from "node:path";
import { labFolder } from "../folders.ts";
import { withLock } from "../state/lock.ts";

const LAYOUT_VERSION = 1;

/** Where these packages are unpacked. Another list gets another folder, so running servers keep theirs. */
export function programFolder(packages: readonly string[]): string {
  const digest = createHash("sha256").update(packages.join()).digest("hex").slice(0, 8);
  return labFolder("programs", `v${LAYOUT_VERSION}-${digest}`);
}

/** Unless `folder` exists, lets `fill` make `staging/tree`, which then becomes it. No one sees half of it. */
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
