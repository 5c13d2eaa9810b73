import { readdirSync, readFileSync } from "node:fs";

/** Linux's O_CLOEXEC, which Node does not export. */
const CLOSE_ON_EXEC = 0o2000000;
/** A scan is reused for this many times its own duration, so that it stays cheap in a process with many sockets. */
const REUSE_FACTOR = 20;

let lastScan: { found: number[]; validUntil: number } | undefined;

/**
 * This process's file descriptors above 2 that a child would inherit, in ascending order. Node opens all its own with
 * close-on-exec, but it may be started with one, such as the 200 of a `flock` script, and a native addon may open one.
 * They can be listed only on Linux.
 */
export function inheritedDescriptors(): number[] {
  if (process.platform !== "linux") return [];
  const start = performance.now();
  // A descriptor from the last scan may have been closed since, so each is checked again.
  if (lastScan && start < lastScan.validUntil) return lastScan.found.filter(isInherited);
  const found = openDescriptors().filter((descriptor) => descriptor > 2 && isInherited(descriptor));
  const end = performance.now();
  lastScan = { found: found.sort((left, right) => left - right), validUntil: end + (end - start) * REUSE_FACTOR };
  return found;
}

function openDescriptors(): number[] {
  try {
    return readdirSync("/proc/self/fd").map(Number);
  } catch {
    return [];
  }
}

function isInherited(descriptor: number): boolean {
  try {
    const flags = /^flags:\s*(\d+)/m.exec(readFileSync(`/proc/self/fdinfo/${descriptor}`, "utf8"))?.[1];
    return flags !== undefined && (Number.parseInt(flags, 8) & CLOSE_ON_EXEC) === 0;
  } catch {
    return false;
  }
}
