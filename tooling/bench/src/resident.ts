import { readFileSync } from "node:fs";

/** A process's current or peak resident memory. `resourceUsage().maxRSS` would start at the size of its parent. */
export function residentMib(field: "VmRSS" | "VmHWM", pid: number = process.pid): number {
  return Number(new RegExp(`${field}:\\s*(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1]) / 1024;
}
