import type { Marker } from "./plan.ts";
import type { ProcessEntry, ProcessTable } from "./process-table.ts";
import { signalGroup } from "./signals.ts";

/** What ties a process to one command, or to an env. */
interface Ties {
  /** The sessions that commands lead, as long as their ids cannot have passed to strangers. */
  sessions(): Iterable<number>;
  isMarker(marker: Marker): boolean;
}

/** The processes of one command, or of all of an env's commands. */
export class Family {
  readonly #table: ProcessTable | undefined;
  readonly #ties: Ties;
  /** The members at the last look, which stay members when TERM ends the parent that linked them. */
  #known: Map<string, ProcessEntry> = new Map();

  /** Without a table, only the commands' own groups are reached. */
  constructor(table: ProcessTable | undefined, ties: Ties) {
    this.#table = table;
    this.#ties = ties;
  }

  /** Signals whole groups, which reaches each process once, even one that is being forked. */
  async signal(name: string): Promise<boolean> {
    if (name === "0" && [...this.#known.values()].some((entry) => this.#table?.stillRuns?.(entry))) return true;
    return this.#signalAmong(await this.#table?.list().catch(() => undefined), name);
  }

  /** The same for an exit handler. */
  signalNow(name: string): boolean {
    return this.#signalAmong(this.#table?.listNow?.(), name);
  }

  #signalAmong(processes: readonly ProcessEntry[] | undefined, name: string): boolean {
    const groups = processes ? this.#members(processes).map(({ group }) => group) : this.#ties.sessions();
    return [...new Set(groups)].filter((group) => signalGroup(group, name)).length > 0;
  }

  /** A session is only ever inherited, and each command starts a new one, so a member's whole session is ours. */
  #members(processes: readonly ProcessEntry[]): ProcessEntry[] {
    const sessions = new Set(this.#ties.sessions());
    const members = new Map<number, ProcessEntry>();
    const belongs = ({ session, parent, identity, marker }: ProcessEntry): boolean =>
      sessions.has(session) ||
      members.has(parent) ||
      this.#known.has(identity) ||
      (marker !== undefined && this.#ties.isMarker(marker));

    for (let before = -1; members.size > before; ) {
      before = members.size;
      for (const entry of processes) {
        if (entry.pid < 2 || members.has(entry.pid) || !belongs(entry)) continue;
        members.set(entry.pid, entry);
        // 0 stands for every session outside this PID namespace.
        if (entry.session > 0) sessions.add(entry.session);
      }
    }
    this.#known = new Map([...members.values()].map((entry) => [entry.identity, entry]));
    return [...members.values()];
  }
}
