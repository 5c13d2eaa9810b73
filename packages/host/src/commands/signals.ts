// Both functions refuse ids below 2: to `kill`, 0 means our own process group, -1 every process, and 1 init.

/** Signals a process group, and returns whether it exists. */
export function signalGroup(group: number, name: string): boolean {
  return group > 1 && send(-group, name);
}

/** Signals a process, and returns whether it exists. True also if permission is denied, as after `sudo`. */
export function signalProcess(pid: number, name: string): boolean {
  return pid > 1 && send(pid, name);
}

function send(pid: number, name: string): boolean {
  try {
    return process.kill(pid, name === "0" ? 0 : `SIG${name}`);
  } catch (thrown) {
    const { code } = thrown as NodeJS.ErrnoException;
    if (code === "ESRCH" || code === "EPERM") return code === "EPERM";
    throw thrown;
  }
}
