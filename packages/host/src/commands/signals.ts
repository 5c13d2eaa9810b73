// Neither takes an id below 2. To `kill`, 0 is this process's own group, -1 is everyone, and 1 is init.

/** Says whether the group exists. */
export function signalGroup(group: number, name: string): boolean {
  return group > 1 && send(-group, name);
}

/** Says whether the process exists. One that belongs to another user by now, as after `sudo`, does. */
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
