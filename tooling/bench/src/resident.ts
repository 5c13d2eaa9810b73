import { readFileSync } from "node:fs";

/** Not `resourceUsage().maxRSS`, which starts at the size of the parent that forked this process. */
export function residentMib(field: "VmRSS" | "VmHWM", pid: number = process.pid): number {
  return Number(new RegExp(`${field}:\\s*(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1]) / 1024;
}
