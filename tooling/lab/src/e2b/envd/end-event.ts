/** The event for a process's exit, as protobuf's JSON has it: a field that is 0 or false is left out. */
export interface EndEvent {
  exitCode?: number;
  exited?: true;
  status: string;
  error?: string;
}

const SIGNAL_WORDS: Record<number, string> = {
  1: "hangup",
  2: "interrupt",
  3: "quit",
  4: "illegal instruction",
  6: "aborted",
  7: "bus error",
  8: "floating point exception",
  9: "killed",
  10: "user defined signal 1",
  11: "segmentation fault",
  12: "user defined signal 2",
  13: "broken pipe",
  14: "alarm clock",
  15: "terminated",
};

/** Converts a wait status. As in envd, the event has Go's description of a signal, but not its number. */
export function endEventOf(waitStatus: number): EndEvent {
  if (waitStatus === 0) return { exited: true, status: "exit status 0" };
  const [exitCode, signal] = [waitStatus >> 8, waitStatus & 0x7f];
  if (signal === 0)
    return { exitCode, exited: true, status: `exit status ${exitCode}`, error: `exit status ${exitCode}` };
  const status = `signal: ${SIGNAL_WORDS[signal] ?? `signal ${signal}`}${waitStatus & 0x80 ? " (core dumped)" : ""}`;
  return { exitCode: -1, status, error: status };
}
