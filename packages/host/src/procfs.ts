import { closeSync, openSync, readlinkSync, readSync } from "node:fs";

const chunk = Buffer.allocUnsafeSlow(16 * 1024);

/** Whether Linux's /proc is there and numbers processes as we do, which that of another PID namespace does not. */
export function hasProcfs(): boolean {
  try {
    return process.platform === "linux" && readlinkSync("/proc/self") === String(process.pid);
  } catch {
    return false;
  }
}

/** A file of a process, one character for each byte. It is empty if the process is gone or hidden from this user. */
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
  session: number;
  /** In clock ticks since the boot. */
  start: number;
}

export function readProcessStat(pid: number | "self"): ProcessStat | undefined {
  const text = readProcessFile(pid, "stat");
  if (text === "") return undefined;
  // The program's name comes first, in parentheses, and may hold anything.
  const [state, ...numbers] = text.slice(text.lastIndexOf(")") + 2).split(" ");
  const field = (position: number): number => Number(numbers[position - 4]);
  // A process whose first thread has ended looks like a zombie while its other threads run.
  const isLive = (state !== "Z" && state !== "X") || field(20) > 1;
  return { isLive, parent: field(4), group: field(5), session: field(6), start: field(22) };
}

/** Undefined if the process is gone, or /proc is not ours. */
export function startTimeOf(pid: number): number | undefined {
  return hasProcfs() ? readProcessStat(pid)?.start : undefined;
}

/** A kill reads hundreds of these. /proc gives all that fits at once, so this spares `readFileSync`'s other calls. */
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
