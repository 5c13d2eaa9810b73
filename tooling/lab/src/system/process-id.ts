import { readFileSync } from "node:fs";

/** A pid with its boot id and start time, so that a reused pid is not mistaken for the same process. */
export interface ProcessId {
  pid: number;
  started: string;
}

export function identify(pid: number): ProcessId | undefined {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, "utf8");
    const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
    const boot = readFileSync("/proc/sys/kernel/random/boot_id", "utf8").trim();
    return fields[0] === "Z" ? undefined : { pid, started: `${boot}/${fields[19]}` };
  } catch {
    return undefined;
  }
}

export function isRunning({ pid, started }: ProcessId): boolean {
  return identify(pid)?.started === started;
}

export function kill(id: ProcessId): void {
  try {
    if (isRunning(id)) process.kill(id.pid, "SIGKILL");
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ESRCH") throw error;
  }
}
