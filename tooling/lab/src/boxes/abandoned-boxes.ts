import { existsSync } from "node:fs";
import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { labFolder } from "../folders.ts";
import { run } from "../system/machine.ts";
import { identify } from "../system/process-id.ts";
import { removeCgroups } from "./cgroups.ts";

/** Removes the folders and cgroups of boxes whose owner and pid 1 are both gone, as after a power cut. */
export async function removeAbandonedBoxes(): Promise<void> {
  for (const name of existsSync(labFolder("boxes")) ? await readdir(labFolder("boxes")) : []) {
    const folder = labFolder("boxes", name);
    const init = await readFile(join(folder, "control/pid"), "utf8").catch(ifMissing);
    if (init === undefined || [name.split("-")[1], init].some((pid) => identify(Number(pid)))) continue;
    await removeCgroups(folder);
    await run("rm", ["-rf", folder]);
  }
}

/** Gives "" for a missing pid file: the box never started. With an unreadable one, the box is left alone. */
function ifMissing({ code }: NodeJS.ErrnoException): string | undefined {
  return code === "ENOENT" ? "" : undefined;
}
