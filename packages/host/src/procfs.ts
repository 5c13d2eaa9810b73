import { closeSync, openSync, readlinkSync, readSync } from "node:fs";

const chunk = Buffer.allocUnsafeSlow(16 * 1024);

/** Whether Linux's /proc is mounted and belongs to our PID namespace, so that its pids match ours. */
export function hasProcfs(): boolean {
  try {
    return process.platform === "linux" && readlinkSync("/proc/self") === String(process.pid);
  } catch {
    return false;
  }
}

/** Reads /proc/PID/NAME as Latin-1. Returns "" if the process has exited or is hidden from this user. */
export function readProcessFile(pid: number | "self", name: string): string {
  try {
    return readWhole(`/proc/${pid}/${name}`);
  } catch (error) {
    if (["ENOENT", "ESRCH", "EACCES", "EPERM"].includes((error as NodeJS.ErrnoException).code ?? "")) return "";
    throw error;
  }
}

interface ProcessStat {
  isLive: boolean;
  parent: number;
  group: number;
  posixSession: number;
  /** When the process started, in clock ticks since boot. */
  startTime: number;
}

export function readProcessStat(pid: number | "self"): ProcessStat | undefined {
  const text = readProcessFile(pid, "stat");
  if (text === "") return undefined;
  // The fields follow the program's name, which is in parentheses and may itself contain spaces and ")".
  const [state, ...numbers] = text.slice(text.lastIndexOf(")") + 2).split(" ");
  const field = (position: number): number => Number(numbers[position - 4]);
  // A process whose main thread has exited shows as a zombie while other threads run. Field 20 counts threads.
  const isLive = (state !== "Z" && state !== "X") || field(20) > 1;
  return { isLive, parent: field(4), group: field(5), posixSession: field(6), startTime: field(22) };
}

/** Returns `undefined` if the process has exited or /proc is not usable. */
export function startTimeOf(pid: number): number | undefined {
  return hasProcfs() ? readProcessStat(pid)?.startTime : undefined;
}

/** `readFileSync` with fewer system calls, as one kill reads hundreds of files. In /proc, a short read means EOF. */
function readWhole(path: string): string {
  const descriptor = openSync(path, "r");
  try {
    let text = "";
    for (let count = chunk.length; count === chunk.length; ) {
      count = readSync(descriptor, chunk);
      text += chunk.toString("latin1", 0, count);
    }
    return text;
  } finally {
    closeSync(descriptor);
  }
}
