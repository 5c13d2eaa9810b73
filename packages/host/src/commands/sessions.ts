import { signalGroup } from "./signals.ts";

const CHECK_INTERVAL_MS = 500;

/** A command's session. Its id is ours while the group of that id has a process, and may be anyone's afterwards. */
export interface Session {
  readonly id: number;
}

/** The sessions of an env's commands that still have processes. */
export class Sessions {
  readonly #live: Set<Session> = new Set();
  readonly #onChange: ((ids: number[]) => void) | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(onChange?: (ids: number[]) => void) {
    this.#onChange = onChange;
  }

  add(id: number): Session {
    const session = { id };
    this.#live.add(session);
    this.#onChange?.(this.ids());
    return session;
  }

  /** The ids that are still ours: all, or that of one session. */
  ids(only?: Session): number[] {
    return [...this.#live].filter((session) => only === undefined || session === only).map(({ id }) => id);
  }

  /** The command has exited. If it left processes, they are watched, so that the id is dropped before it is reused. */
  leaderExited(session: Session): void {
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
    if (!signalGroup(session.id, "0") && this.#live.delete(session)) this.#onChange?.(this.ids());
  }
}
