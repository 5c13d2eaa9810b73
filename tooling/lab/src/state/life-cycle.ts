import { borrowedAddress, borrowingConflict, obstacleTo, selectBackEnds } from "../back-ends/all.ts";
import type { BackEnd } from "../back-ends/back-end.ts";
import { removeAbandonedBoxes } from "../boxes/abandoned-boxes.ts";
import { type Box, stopBox } from "../boxes/box.ts";
import { labFolder } from "../folders.ts";
import { run } from "../system/machine.ts";
import { identify, type ProcessId } from "../system/process-id.ts";
import { withLock } from "./lock.ts";
import { publish, publishRemaining } from "./publish.ts";
import { isUp, readRecord, removeRecord, writeRecord } from "./records.ts";

const LOCK = "up or down";

/** Starts the named back ends that are not up, and leaves them running. If one fails, it stops the others and throws. */
export function up(names: readonly string[]): Promise<void> {
  return withLock(LOCK, async () => {
    const { started, failures } = await startEach(names, undefined);
    const [failure] = failures.values();
    if (failure) {
      await Promise.all([...started.keys()].map(stop));
      throw failure;
    }
    publish();
    await Promise.all([...started.values()].flat().map((box) => box.detach()));
  });
}

/** Like {@link up}, but the back ends end with this process, and a failure stops no other. Returns the failures by name. */
export function upForThisProcess(
  names: readonly string[],
  onStarted: (name: string) => void,
): Promise<ReadonlyMap<string, Error>> {
  return withLock(LOCK, async () => {
    const { started, failures } = await startEach(names, identify(process.pid));
    for (const name of started.keys()) onStarted(name);
    if (started.size > 0) publish();
    return failures;
  });
}

/** Stops the back ends, or all if none is named. Private servers and targets of running tests are left alone. */
export function down(names: readonly string[]): Promise<void> {
  const wanted = selectBackEnds(names);
  return withLock(LOCK, async () => {
    await Promise.all(wanted.map(([name]) => stop(name)));
    publishRemaining();
    await removeAbandonedBoxes();
    if (names.length === 0) await run("rm", ["-rf", labFolder("host")]);
  });
}

/** Starts the back ends in parallel. Gives the boxes of those that it started, and the errors of those that failed. */
async function startEach(
  names: readonly string[],
  owner: ProcessId | undefined,
): Promise<{ started: Map<string, Box[]>; failures: Map<string, Error> }> {
  const [started, failures] = [new Map<string, Box[]>(), new Map<string, Error>()];
  await removeAbandonedBoxes();
  await Promise.all(
    selectBackEnds(names).map(async ([name, backEnd]) => {
      try {
        const conflict = borrowingConflict(name, backEnd);
        if (conflict !== undefined) throw new Error(conflict);
        if (!isUp(name)) started.set(name, await start(name, backEnd, owner));
      } catch (error) {
        failures.set(name, error as Error);
      }
    }),
  );
  return { started, failures };
}

async function start(name: string, backEnd: BackEnd, owner: ProcessId | undefined): Promise<Box[]> {
  await stop(name); // Some of its boxes may still run from an earlier start.
  const obstacle = obstacleTo(backEnd);
  if (obstacle !== undefined) throw new Error(obstacle);
  const boxes: Box[] = [];
  const borrowed = borrowedAddress(backEnd);
  try {
    const access = await (borrowed && backEnd.borrowing
      ? backEnd.borrowing.start(borrowed)
      : backEnd.start((box) => boxes.push(box)));
    writeRecord(name, { version: 1, boxes: boxes.map(({ id }) => id), borrowed, owner, ...access });
    return boxes;
  } catch (error) {
    await Promise.all(boxes.map(({ id }) => stopBox(id)));
    removeRecord(name);
    throw error;
  }
}

async function stop(name: string): Promise<void> {
  await Promise.all((readRecord(name)?.boxes ?? []).map(stopBox));
  removeRecord(name);
}
