import { readFileSync, readlinkSync } from "node:fs";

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
    return readFileSync(`/proc/${pid}/${name}`, "latin1");
  } catch (error) {
    if (["ENOENT", "ESRCH", "EACCES", "EPERM"].includes((error as NodeJS.ErrnoException).code ?? "")) return "";
    throw error;
  }
}
