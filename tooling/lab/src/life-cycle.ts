import { existsSync, readdirSync, readFileSync } from "node:fs";
import { selectBackEnds } from "./back-ends/all.ts";
import type { BackEnd } from "./back-ends/back-end.ts";
import { type Box, stopBox } from "./box.ts";
import { labFolder } from "./folders.ts";
import { withLock } from "./lock.ts";
import { run } from "./machine.ts";
import { identify } from "./process-id.ts";
import { isUp, publish, readRecord, removeRecord, withdraw, writeRecord } from "./state.ts";

/**
 * Starts those of the back ends that are not up, all of them or none, and returns their names. Without `stay` they end
 * with this process.
 */
export function up(names: readonly string[], { stay }: { stay: boolean }): Promise<string[]> {
  const wanted = selectBackEnds(names);
  return withLock("up or down", async () => {
    const missing = wanted.filter(([name]) => !isUp(name));
    const boxes: Box[] = [];
    try {
      for (const [name, backEnd] of missing) await start(name, backEnd, boxes);
    } catch (error) {
      await Promise.all(boxes.map(({ id }) => stopBox(id)));
      for (const [name] of missing) removeRecord(name);
      throw error;
    }
    publish();
    if (stay) await Promise.all(boxes.map((box) => box.detach()));
    return missing.map(([name]) => name);
  });
}

/** Stops the back ends, or all if none is named. Private servers and targets of running tests are left alone. */
export function down(names: readonly string[]): Promise<void> {
  const wanted = selectBackEnds(names);
  return withLock("up or down", async () => {
    await Promise.all(wanted.map(([name]) => stop(name)));
    withdraw();
    const abandoned = abandonedBoxes();
    if (names.length === 0) await run("rm", ["-rf", labFolder("host"), ...abandoned]);
  });
}

async function start(name: string, backEnd: BackEnd, boxes: Box[]): Promise<void> {
  await stop(name); // what is left of one that has partly died
  const first = boxes.length;
  const started = await backEnd.start((box) => boxes.push(box));
  writeRecord(name, { version: 1, boxes: boxes.slice(first).map(({ id }) => id), ...started });
}

async function stop(name: string): Promise<void> {
  await Promise.all((readRecord(name)?.boxes ?? []).map(stopBox));
  removeRecord(name);
}

/** Folders whose supervisor could not remove them, as after a power cut: both their owner and their pid 1 are gone. */
function abandonedBoxes(): string[] {
  const names = existsSync(labFolder("boxes")) ? readdirSync(labFolder("boxes")) : [];
  return names
    .filter((name) => {
      const pidFile = labFolder("boxes", name, "control/pid");
      const pids = [name.split("-")[1], ...(existsSync(pidFile) ? [readFileSync(pidFile, "utf8")] : [])];
      return pids.every((pid) => identify(Number(pid)) === undefined);
    })
    .map((name) => labFolder("boxes", name));
}
