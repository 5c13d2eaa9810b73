import { createHash } from "node:crypto";
import { readFileSync, readlinkSync } from "node:fs";
import { hostname } from "node:os";
import { errorCode } from "@execenv/core/adapter";

/** Of the fields that follow the name in `/proc/PID/stat`. */
const START_TIME_FIELD = 19;

let ownMark: { value: string | undefined } | undefined;

/**
 * Names this process so that another on the same machine can tell whether it lives. Only Linux allows that.
 *
 * @internal
 */
export function processMark(): string | undefined {
  ownMark ??= { value: readOwnMark() };
  return ownMark.value;
}

/**
 * `unknown` for a process of another machine, boot or pid namespace.
 *
 * @internal
 */
export function fateOf(mark: string | undefined): "alive" | "dead" | "unknown" {
  const [, table, pid = "", startTime] = /^([\da-f]{16})-([1-9]\d{0,8})-(\d+)$/.exec(mark ?? "") ?? [];
  if (table === undefined || !processMark()?.startsWith(table)) return "unknown";
  try {
    process.kill(Number(pid), 0);
  } catch (thrown) {
    if (errorCode(thrown) === "ESRCH") return "dead";
  }
  try {
    const fields = statOf(pid);
    return fields[0] !== "Z" && fields[START_TIME_FIELD] === startTime ? "alive" : "dead";
  } catch {
    // With hidepid, another user's process cannot be read.
    return "unknown";
  }
}

function readOwnMark(): string | undefined {
  try {
    if (readlinkSync("/proc/self") !== String(process.pid)) return undefined;
    const boot = readFileSync("/proc/sys/kernel/random/boot_id", "utf8");
    const table = [hostname(), boot, readlinkSync("/proc/self/ns/pid"), timeNamespace()].join("\n");
    const digest = createHash("sha256").update(table).digest("hex").slice(0, 16);
    return `${digest}-${process.pid}-${statOf("self")[START_TIME_FIELD]}`;
  } catch {
    return undefined;
  }
}

/** It shifts start times. Kernels before 5.6 have none. */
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
