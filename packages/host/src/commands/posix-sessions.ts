import { startTimeOf } from "../procfs.ts";
import { signalGroup, signalProcess } from "./signals.ts";

const CHECK_INTERVAL_MS = 500;

/** A command's POSIX session. Once the process group with this id is empty, the kernel may reuse the id. */
export interface PosixSession {
  readonly id: number;
  /** The leader's start time from /proc, or `undefined` without /proc. */
  readonly startTime: number | undefined;
  leaderHasExited: boolean;
}

/** Tracks the POSIX sessions of an env's commands for as long as they contain processes. */
export class PosixSessions {
  readonly #live: Set<PosixSession> = new Set();
  readonly #onChange: ((live: PosixSession[]) => void) | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(onChange?: (live: PosixSession[]) => void) {
    this.#onChange = onChange;
  }

  add(id: number, startTime: number | undefined): PosixSession {
    const posixSession = { id, startTime, leaderHasExited: false };
    this.#live.add(posixSession);
    this.#onChange?.([...this.#live]);
    return posixSession;
  }

  /** The ids of the tracked POSIX sessions (or of `only`) that are safe to signal: no other process has taken them. */
  ids(only?: PosixSession): number[] {
    const asked = [...this.#live].filter((posixSession) => only === undefined || posixSession === only);
    return asked.filter((posixSession) => !isReused(posixSession)).map(({ id }) => id);
  }

  /** Call when the command exits. Any processes that it left are polled, so that the id is dropped before reuse. */
  leaderExited(posixSession: PosixSession): void {
    posixSession.leaderHasExited = true;
    this.#dropIfEmpty(posixSession);
    if (this.#live.has(posixSession)) this.#timer ??= setInterval(() => this.#check(), CHECK_INTERVAL_MS).unref();
  }

  close(): void {
    this.#live.clear();
    this.#check();
  }

  #check(): void {
    for (const posixSession of this.#live) this.#dropIfEmpty(posixSession);
    if (this.#live.size > 0) return;
    clearInterval(this.#timer);
    this.#timer = undefined;
  }

  #dropIfEmpty(posixSession: PosixSession): void {
    if (signalGroup(posixSession.id, "0") && !isReused(posixSession)) return;
    if (this.#live.delete(posixSession)) this.#onChange?.([...this.#live]);
  }
}

/** Whether an unrelated process now has the leader's pid. Polling can miss that if the event loop was blocked. */
function isReused({ id, startTime, leaderHasExited }: PosixSession): boolean {
  if (startTime === undefined) return leaderHasExited && signalProcess(id, "0");
  return (startTimeOf(id) ?? startTime) !== startTime;
}
