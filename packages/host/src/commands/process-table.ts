import { execFile } from "node:child_process";
import { readdirSync } from "node:fs";
import { setImmediate as nextLoopIteration, setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { readProcessFile, readProcessStat } from "../procfs.ts";
import type { Marker } from "./plan.ts";

/** A running process. Zombies are not listed. */
export interface ProcessEntry {
  pid: number;
  /** The pid and start time together, which stay unique even if the pid is reused. */
  identity: string;
  parent: number;
  group: number;
  /** The id of its POSIX session. `ps` does not report that, so `psTable` uses the process group. */
  posixSession: number;
  marker: Marker | undefined;
}

export interface ProcessTable {
  /** Lists the processes. The list is never older than the call. */
  list(): Promise<ProcessEntry[]>;
  /** A synchronous `list`, if the table supports one. */
  listNow?(): ProcessEntry[];
  /** Checks a single process, if the table can do that faster than listing all. */
  stillRuns?(entry: ProcessEntry): boolean;
}

/**
 * Lists processes from /proc. A scan blocks the event loop, so concurrent callers share one scan, and each scan is
 * followed by a pause of the same length.
 */
export function createProcfsTable(): ProcessTable {
  const ownStart = readProcessStat("self")?.startTime ?? 0;
  let pendingScan: Promise<ProcessEntry[]> | undefined;
  let pauseUntil = 0;
  const listNow = (): ProcessEntry[] =>
    readdirSync("/proc").flatMap((name) => (/^\d/.test(name) ? readEntry(Number(name), ownStart) : []));
  const read = (): ProcessEntry[] => {
    pendingScan = undefined;
    const start = performance.now();
    const entries = listNow();
    const end = performance.now();
    pauseUntil = end + (end - start);
    return entries;
  };
  return {
    listNow,
    list() {
      const pauseMs = pauseUntil - performance.now();
      return (pendingScan ??= (pauseMs >= 1 ? sleep(pauseMs) : nextLoopIteration()).then(read));
    },
    stillRuns({ pid, identity }) {
      const stat = readProcessStat(pid);
      return stat?.isLive === true && identity === `${pid} ${stat.startTime}`;
    },
  };
}

/** Lists processes with `ps`, for systems without /proc. */
export const psTable: ProcessTable = { list: listWithPs };

async function listWithPs(): Promise<ProcessEntry[]> {
  const columns = ["pid", "ppid", "pgid", "stat", "lstart"].flatMap((column) => ["-o", `${column}=`]);
  const { stdout } = await promisify(execFile)("/bin/ps", ["-A", ...columns], { env: {}, maxBuffer: Infinity });
  return [...stdout.matchAll(/^ *(\d+) +(\d+) +(\d+) +[^Z ]\S* +(.*)$/gm)].map(([, pid, parent, group, start]) => ({
    pid: Number(pid),
    identity: `${pid} ${start}`,
    parent: Number(parent),
    group: Number(group),
    posixSession: Number(group),
    marker: undefined,
  }));
}

function readEntry(pid: number, notBefore: number): ProcessEntry[] {
  const stat = readProcessStat(pid);
  // A process that started before Node cannot be one of its descendants.
  if (!stat?.isLive || stat.startTime < notBefore) return [];
  const limits = /^Max file locks +(\d+) +(\d+)/m.exec(readProcessFile(pid, "limits"));
  const marker = limits ? { soft: Number(limits[1]), hard: Number(limits[2]) } : undefined;
  const { startTime, parent, group, posixSession } = stat;
  return [{ pid, identity: `${pid} ${startTime}`, parent, group, posixSession, marker }];
}
