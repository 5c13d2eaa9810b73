import { createHash } from "node:crypto";
import { readFileSync, readlinkSync } from "node:fs";
import { hostname } from "node:os";
import { errorCode } from "./connect-failures.ts";

/** The index of the start time among the fields that follow the process's name in `/proc/PID/stat`. */
const START_TIME_FIELD = 19;

let ownMark: { value: string | undefined } | undefined;

/** An id of this process, from which another process on this machine can tell whether it still runs. Linux only. */
export function processMark(): string | undefined {
  ownMark ??= { value: readOwnMark() };
  return ownMark.value;
}

/** Whether the process with this mark still runs. It is `unknown` for another machine, boot or PID namespace. */
export function livenessOf(mark: string | undefined): "alive" | "dead" | "unknown" {
  const [, machine, pid = "", startTime] = /^([\da-f]{16})-([1-9]\d{0,8})-(\d+)$/.exec(mark ?? "") ?? [];
  if (machine === undefined || !processMark()?.startsWith(machine)) return "unknown";
  try {
    process.kill(Number(pid), 0);
  } catch (thrown) {
    if (errorCode(thrown) === "ESRCH") return "dead";
  }
  try {
    const fields = statOf(pid);
    return fields[0] !== "Z" && fields[START_TIME_FIELD] === startTime ? "alive" : "dead";
  } catch {
    // If /proc is mounted with hidepid, other users' processes cannot be read.
    return "unknown";
  }
}

function readOwnMark(): string | undefined {
  try {
    if (readlinkSync("/proc/self") !== String(process.pid)) return undefined;
    const boot = readFileSync("/proc/sys/kernel/random/boot_id", "utf8");
    const machine = [hostname(), boot, readlinkSync("/proc/self/ns/pid"), timeNamespace()].join("\n");
    const digest = createHash("sha256").update(machine).digest("hex").slice(0, 16);
    return `${digest}-${process.pid}-${statOf("self")[START_TIME_FIELD]}`;
  } catch {
    return undefined;
  }
}

/** A time namespace shifts the start times in /proc. Kernels before 5.6 have no time namespaces. */
function timeNamespace(): string {
  try {
    return readlinkSync("/proc/self/ns/time");
  } catch {
    return "";
  }
}

function statOf(pid: string): string[] {
  const line = readFileSync(`/proc/${pid}/stat`, "latin1");
  return line.slice(line.lastIndexOf(")") + 2).split(" ");
}
