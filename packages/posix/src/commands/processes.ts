import { EnvError } from "@execenv/core";
import { type ProcessMarkers, type SignalSender, terminate } from "@execenv/core/adapter";
import { processMarkersOf } from "@execenv/core/internal";
import type { Dialect } from "../dialect.ts";
import { outputOf } from "../files/failures.ts";
import type { Link } from "../link.ts";
import { isProcessLimit } from "../protocol/process-limit.ts";
import { call } from "../protocol/quote.ts";
import type { Reply } from "../protocol/request.ts";
import type { Marker } from "./launch-request.ts";
import { isSafeToSignal } from "./reports.ts";

const NONE = { all: [], former: [] };

/** An identity, or shell code that prints one unless it may be a stranger's by now. */
type Leader = string;

/** Knows the processes of an env's commands, and signals them through a shell that runs none. */
export class Processes {
  readonly signalAll: SignalSender;
  /** The pattern of every command's marker. */
  readonly anyCommand: string | undefined;
  /** Called when there is a new command for `endStrays`, which can be long after the loss of its channel. */
  onStray: () => void = () => {};
  readonly #link: Link;
  readonly #markers: ProcessMarkers | undefined;
  readonly #leaders: Set<Leader> = new Set();
  /** Without markers, only its group tells what an ended command has left. */
  readonly #formerLeaders: Set<string> = new Set();
  /** Commands whose channel was lost while they ran. */
  readonly #strays: Set<SignalSender> = new Set();

  constructor(link: Link, dialect: Dialect) {
    this.#link = link;
    this.#markers = dialect.hardLimit === undefined ? undefined : processMarkersOf(dialect.hardLimit);
    this.anyCommand = this.#markers && `[0-9]* ${this.#markers.hard}`;
    this.signalAll = this.#sender(this.anyCommand, this.#leaders, this.#formerLeaders);
  }

  nextMarker(): Marker {
    return this.#markers && [this.#markers.nextSoft(), this.#markers.hard];
  }

  /** Takes note of a command that has started, and gives the way to signal it. */
  started(leader: Leader, marker: Marker): SignalSender {
    this.#leaders.add(leader);
    return this.#sender(marker?.join(" "), [leader], []);
  }

  /**
   * The same for a background command, whose end only the target sees. `job` is the arguments of `look_at_job`. Without
   * a leader, the marker alone finds it.
   */
  startedInBackground(
    marker: Marker,
    job?: { leader: string; words: string },
  ): { signal: SignalSender; forget(): void } {
    const leaders = job ? [`$(job_leader ${job.words})`] : [];
    const unmarked = job && !marker ? { all: [...leaders, `$(job_keeper ${job.words})`], former: [job.leader] } : NONE;
    for (const leader of unmarked.all) this.#leaders.add(leader);
    for (const leader of unmarked.former) this.#formerLeaders.add(leader);
    return {
      signal: this.#sender(marker?.join(" "), leaders, unmarked.former),
      forget: () => {
        for (const leader of unmarked.all) this.#leaders.delete(leader);
        for (const leader of unmarked.former) this.#formerLeaders.delete(leader);
      },
    };
  }

  /** `identity` is needed if `leader` is shell code. */
  ended(leader: Leader, identity: string = leader): void {
    this.#leaders.delete(leader);
    if (this.#markers) return;
    this.#formerLeaders.add(identity);
    this.#link.control(call("note_group", identity)).then(
      ({ status }) => status === 0 || this.#formerLeaders.delete(identity),
      () => {},
    );
  }

  /** By the time that the target can be reached again, the leader's pid may be a stranger's. */
  strayed(marker: Marker, leader: string | undefined): void {
    if (marker) this.#strays.add(this.#sender(marker.join(" "), [], []));
    else if (leader) this.#strays.add(this.#sender(undefined, [], [leader]));
    else return;
    this.onStray();
  }

  /**
   * For the targets that have not seen the channel close. One that cannot be ended now is kept for the next time. It
   * says whether that is worth trying soon.
   */
  async endStrays(): Promise<boolean> {
    const strays = [...this.#strays];
    this.#strays.clear();
    const end = (send: SignalSender): Promise<boolean> =>
      terminate(send).then(
        () => false,
        (thrown: unknown) => {
          this.#strays.add(send);
          return thrown instanceof EnvError && thrown.retryable;
        },
      );
    return (await Promise.all(strays.map(end))).includes(true);
  }

  #sender(marker: string | undefined, leaders: Iterable<Leader>, formerLeaders: Iterable<string>): SignalSender {
    // A signal can orphan a process that survives it. Where nothing marks that one, it is known from the last look.
    let known = "";
    return async (signal) => {
      const lists = [[...leaders].join(" "), [...formerLeaders].join(" "), marker ? "" : known];
      const code = `${call("signal_processes", signal, marker)} "${lists.join('" "')}"`;
      const shortcut = signal === "0" && marker && known ? `any_alive ${known} || ` : "";
      const ask = (): Promise<Reply> => this.#link.control(shortcut + code);
      // A shell that lacked a process has killed the groups, which makes room for a look at the rest.
      const reply = await ask().catch((thrown: unknown) => (isProcessLimit(thrown) ? ask() : Promise.reject(thrown)));
      const [found = [], denied = []] = outputOf(reply).toString().split("\n").map(identitiesIn);
      known = found.join(" ");
      if (signal !== "0" && denied.length > 0)
        await this.#link.signalAsRoot(
          signal,
          denied.map((pid) => Number.parseInt(pid, 10)),
        );
      return known !== "";
    };
  }
}

function identitiesIn(line: string): string[] {
  return line.split(" ").filter(isSafeToSignal);
}
