import { startTimeOf } from "../procfs.ts";
import { signalGroup, signalProcess } from "./signals.ts";

const CHECK_INTERVAL_MS = 500;

/** A command's session. Its id is ours while the group of that id has a process, and may be anyone's afterwards. */
export interface Session {
  readonly id: number;
  /** When its leader started, where /proc tells. */
  readonly start: number | undefined;
  leaderHasExited: boolean;
}

/** The sessions of an env's commands that still have processes. */
export class Sessions {
  readonly #live: Set<Session> = new Set();
  readonly #onChange: ((live: Session[]) => void) | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(onChange?: (live: Session[]) => void) {
    this.#onChange = onChange;
  }

  add(id: number, start: number | undefined): Session {
    const session = { id, start, leaderHasExited: false };
    this.#live.add(session);
    this.#onChange?.([...this.#live]);
    return session;
  }

  /** The ids that are still ours: all, or that of one session. */
  ids(only?: Session): number[] {
    const asked = [...this.#live].filter((session) => only === undefined || session === only);
    return asked.filter((session) => !isReused(session)).map(({ id }) => id);
  }

  /** The command has exited. If it left processes, they are watched, so that the id is dropped before it is reused. */
  leaderExited(session: Session): void {
    session.leaderHasExited = true;
    this.#dropIfEmpty(session);
    if (this.#live.has(session)) this.#timer ??= setInterval(() => this.#check(), CHECK_INTERVAL_MS).unref();
  }

  close(): void {
    this.#live.clear();
    this.#check();
  }

  #check(): void {
    for (const session of this.#live) this.#dropIfEmpty(session);
    if (this.#live.size > 0) return;
    clearInterval(this.#timer);
    this.#timer = undefined;
  }

  #dropIfEmpty(session: Session): void {
    if (signalGroup(session.id, "0") && !isReused(session)) return;
    if (this.#live.delete(session)) this.#onChange?.([...this.#live]);
  }
}

/** Whether another process has the leader's pid. The checks of `Sessions` miss that while the event loop is blocked. */
function isReused({ id, start, leaderHasExited }: Session): boolean {
  if (start === undefined) return leaderHasExited && signalProcess(id, "0");
  return (startTimeOf(id) ?? start) !== start;
}
