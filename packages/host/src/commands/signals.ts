/** Says whether the group exists. */
export function signalGroup(group: number, name: string): boolean {
  // To `kill`, 0 is this process's own group and -1 is everyone.
  return group > 1 && signalProcess(-group, name);
}

/** Says whether the process exists. One that belongs to another user by now, as after `sudo`, does. */
export function signalProcess(pid: number, name: string): boolean {
  try {
    return process.kill(pid, name === "0" ? 0 : `SIG${name}`);
  } catch (thrown) {
    const { code } = thrown as NodeJS.ErrnoException;
    if (code === "ESRCH" || code === "EPERM") return code === "EPERM";
    throw thrown;
  }
}
