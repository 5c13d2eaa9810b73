import { execFile } from "node:child_process";
import { readdirSync } from "node:fs";
import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { readProcessFile, readProcessStat } from "../procfs.ts";
import type { Marker } from "./plan.ts";

/** A live process: no zombie. */
export interface ProcessEntry {
  pid: number;
  /** Its pid and start time, which no later process shares. */
  identity: string;
  parent: number;
  group: number;
  /** Its group, where `ps` does not tell. */
  session: number;
  marker: Marker | undefined;
}

export interface ProcessTable {
  /** The processes as they are at some time after the call. */
  list(): Promise<ProcessEntry[]>;
  /** The same without the event loop, where that can be done. */
  listNow?(): ProcessEntry[];
  /** Whether one process still runs, where that is cheaper to learn than the list. */
  stillRuns?(entry: ProcessEntry): boolean;
}

/** Reads /proc. A reading blocks the event loop, so callers share one, and a pause as long as the last precedes it. */
export function createProcfsTable(): ProcessTable {
  const ownStart = readProcessStat("self")?.start ?? 0;
  let next: Promise<ProcessEntry[]> | undefined;
  let restUntil = 0;
  const listNow = (): ProcessEntry[] =>
    readdirSync("/proc").flatMap((name) => (/^\d/.test(name) ? readEntry(Number(name), ownStart) : []));
  const read = (): ProcessEntry[] => {
    next = undefined;
    const start = performance.now();
    const entries = listNow();
    const end = performance.now();
    restUntil = end + (end - start);
    return entries;
  };
  return {
    listNow,
    list() {
      const restMs = restUntil - performance.now();
      return (next ??= (restMs >= 1 ? sleep(restMs) : nextTurn()).then(read));
    },
    stillRuns({ pid, identity }) {
      const stat = readProcessStat(pid);
      return stat?.isLive === true && identity === `${pid} ${stat.start}`;
    },
  };
}

/** Asks `ps`, for systems without /proc. */
export const psTable: ProcessTable = { list: askPs };

async function askPs(): Promise<ProcessEntry[]> {
  const columns = ["pid", "ppid", "pgid", "stat", "lstart"].flatMap((column) => ["-o", `${column}=`]);
  const { stdout } = await promisify(execFile)("/bin/ps", ["-A", ...columns], { env: {}, maxBuffer: Infinity });
  return [...stdout.matchAll(/^ *(\d+) +(\d+) +(\d+) +[^Z ]\S* +(.*)$/gm)].map(([, pid, parent, group, start]) => ({
    pid: Number(pid),
    identity: `${pid} ${start}`,
    parent: Number(parent),
    group: Number(group),
    session: Number(group),
    marker: undefined,
  }));
}

function readEntry(pid: number, notBefore: number): ProcessEntry[] {
  const stat = readProcessStat(pid);
  // What is older than this process cannot descend from it.
  if (!stat?.isLive || stat.start < notBefore) return [];
  const limits = /^Max file locks +(\d+) +(\d+)/m.exec(readProcessFile(pid, "limits"));
  const marker = limits ? { soft: Number(limits[1]), hard: Number(limits[2]) } : undefined;
  return [
    { pid, identity: `${pid} ${stat.start}`, parent: stat.parent, group: stat.group, session: stat.session, marker },
  ];
}
