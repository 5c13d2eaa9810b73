import { lentTo, obstacleTo, selectBackEnds } from "../back-ends/all.ts";
import type { BackEnd } from "../back-ends/back-end.ts";
import { removeAbandonedBoxes } from "../boxes/abandoned-boxes.ts";
import { type Box, type BoxId, stopBox } from "../boxes/box.ts";
import { labFolder } from "../folders.ts";
import { run } from "../system/machine.ts";
import { identify } from "../system/process-id.ts";
import { publish, withdraw } from "./lanes-file.ts";
import { withLock } from "./lock.ts";
import { isUp, readRecord, removeRecord, writeRecord } from "./records.ts";

/**
 * Starts those of the back ends that are not up, all of them or none, and returns their names. Without `stay` they end
 * with this process.
 */
export function up(names: readonly string[], { stay }: { stay: boolean }): Promise<string[]> {
  const wanted = selectBackEnds(names);
  return withLock("up or down", async () => {
    for (const [name, backEnd] of wanted) refuseAnother(name, backEnd);
    await removeAbandonedBoxes();
    const missing = wanted.filter(([name]) => !isUp(name));
    const boxes: Box[] = [];
    const outcomes = await Promise.allSettled(missing.map(([name, backEnd]) => start(name, backEnd, boxes, stay)));
    const failure = outcomes.find((outcome) => outcome.status === "rejected");
    if (failure !== undefined) {
      await Promise.all(boxes.map(({ id }) => stopBox(id)));
      for (const [name] of missing) removeRecord(name);
      throw failure.reason;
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
    await removeAbandonedBoxes();
    if (names.length === 0) await run("rm", ["-rf", labFolder("host")]);
  });
}

/** Tests must never run against one daemon when the contributor has named another. */
function refuseAnother(name: string, backEnd: BackEnd): void {
  const lent = lentTo(backEnd);
  if (lent === undefined || !isUp(name) || readRecord(name)?.borrowed === lent) return;
  throw new Error(
    `The lab's ${name} is up, but not on ${backEnd.borrowing?.variable}. Run: npm run lab -- down ${name}`,
  );
}

async function start(name: string, backEnd: BackEnd, allBoxes: Box[], stay: boolean): Promise<void> {
  await stop(name); // what is left of one that has partly died
  const obstacle = obstacleTo(backEnd);
  if (obstacle !== undefined) throw new Error(obstacle);
  const boxes: BoxId[] = [];
  function own(box: Box): void {
    allBoxes.push(box);
    boxes.push(box.id);
  }
  const borrowed = lentTo(backEnd);
  const offer = await (borrowed && backEnd.borrowing ? backEnd.borrowing.start(borrowed) : backEnd.start(own));
  writeRecord(name, { version: 1, boxes, borrowed, owner: stay ? undefined : identify(process.pid), ...offer });
}

async function stop(name: string): Promise<void> {
  await Promise.all((readRecord(name)?.boxes ?? []).map(stopBox));
  removeRecord(name);
}
