import type { Marker } from "./plan.ts";
import type { ProcessEntry, ProcessTable } from "./process-table.ts";
import { signalGroup } from "./signals.ts";

/** The criteria by which a process is recognised as belonging to a command or an env. */
interface Membership {
  /** The ids of the commands' POSIX sessions, without ids that an unrelated process may have reused. */
  posixSessions(): Iterable<number>;
  isMarker(marker: Marker): boolean;
}

/** Finds and signals the processes of one command, or of all commands of an env. */
export class ProcessSet {
  readonly #table: ProcessTable | undefined;
  readonly #membership: Membership;
  /** Members found by the last scan. They stay members even if TERM has since killed their parent. */
  #lastMembers: Map<string, ProcessEntry> = new Map();

  /** Without a process table, only the commands' own process groups are signalled. */
  constructor(table: ProcessTable | undefined, membership: Membership) {
    this.#table = table;
    this.#membership = membership;
  }

  /** Returns whether any process was found. Signalling whole groups also reaches a child that is just being forked. */
  async signal(name: string): Promise<boolean> {
    if (name === "0" && [...this.#lastMembers.values()].some((entry) => this.#table?.stillRuns?.(entry))) return true;
    return this.#signalAmong(await this.#table?.list().catch(() => undefined), name);
  }

  /** A synchronous `signal`, for use in a process exit handler. */
  signalNow(name: string): boolean {
    return this.#signalAmong(this.#table?.listNow?.(), name);
  }

  #signalAmong(processes: readonly ProcessEntry[] | undefined, name: string): boolean {
    const groups = processes ? this.#members(processes).map(({ group }) => group) : this.#membership.posixSessions();
    return [...new Set(groups)].filter((group) => signalGroup(group, name)).length > 0;
  }

  /** Each command starts a new POSIX session, which outsiders cannot join, so all processes in it are members. */
  #members(processes: readonly ProcessEntry[]): ProcessEntry[] {
    const posixSessions = new Set(this.#membership.posixSessions());
    const members = new Map<number, ProcessEntry>();
    const belongs = ({ posixSession, parent, identity, marker }: ProcessEntry): boolean =>
      posixSessions.has(posixSession) ||
      members.has(parent) ||
      this.#lastMembers.has(identity) ||
      (marker !== undefined && this.#membership.isMarker(marker));

    for (let before = -1; members.size > before; ) {
      before = members.size;
      for (const entry of processes) {
        if (entry.pid < 2 || members.has(entry.pid) || !belongs(entry)) continue;
        members.set(entry.pid, entry);
        // The id 0 means a POSIX session that was created outside this PID namespace.
        if (entry.posixSession > 0) posixSessions.add(entry.posixSession);
      }
    }
    this.#lastMembers = new Map([...members.values()].map((entry) => [entry.identity, entry]));
    return [...members.values()];
  }
}
