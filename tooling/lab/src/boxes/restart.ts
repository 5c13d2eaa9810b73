import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { readRecord } from "../state/records.ts";
import { run } from "../system/machine.ts";
import type { BoxId } from "./box.ts";

/** Kills a program that `revive.sh` runs, which then starts it again. It may not be ready yet when this returns. */
export async function restartInBox({ folder, init }: BoxId, program: string): Promise<void> {
  const pid = readFileSync(join(folder, `control/${program}.pid`), "utf8").trim();
  writeFileSync(join(folder, `control/${program}.restart`), "");
  await run("nsenter", [`--target=${init.pid}`, "--pid", "sh", "-c", 'kill -KILL "$0"', pid]);
}

/**
 * Kills and restarts a daemon of the lab's own Docker, Kubernetes or S3, named as its log file is. This affects every
 * test that uses the back end.
 */
export async function restartDaemon(backEnd: string, daemon: string): Promise<void> {
  const [box] = readRecord(backEnd)?.boxes ?? [];
  if (!box) throw new Error(`The lab's own ${backEnd} is not up. Run: npm run lab -- up ${backEnd}`);
  await restartInBox(box, daemon);
}
