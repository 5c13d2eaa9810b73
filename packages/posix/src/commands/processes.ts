import { createProcessMarkers, type ProcessMarkers, type SignalSender } from "@execenv/core/adapter";
import type { Dialect } from "../dialect.ts";
import { outputOf } from "../files/failures.ts";
import type { Link } from "../link.ts";
import { call } from "../protocol/quote.ts";
import type { Marker } from "./launch-request.ts";

/** Knows the processes of an env's commands, and signals them through a shell that runs none. */
export class Processes {
  readonly signalAll: SignalSender;
  readonly #link: Link;
  readonly #markers: ProcessMarkers | undefined;
  readonly #leaders: Set<number> = new Set();
  /** Without markers, only its group tells what an ended command has left. */
  readonly #formerLeaders: Set<number> = new Set();

  constructor(link: Link, dialect: Dialect) {
    this.#link = link;
    this.#markers = createProcessMarkers(dialect.limits);
    const anyCommand = this.#markers && `[0-9]* ${this.#markers.hard}`;
    this.signalAll = this.#sender(anyCommand, this.#leaders, this.#formerLeaders);
  }

  nextMarker(): Marker {
    return this.#markers && [this.#markers.nextSoft(), this.#markers.hard];
  }

  /** Takes note of a command that has started, and gives the way to signal it. */
  started(leader: number, marker: Marker): SignalSender {
    this.#leaders.add(leader);
    return this.#sender(marker?.join(" "), [leader], []);
  }

  ended(leader: number): void {
    this.#leaders.delete(leader);
    if (this.#markers) return;
    this.#formerLeaders.add(leader);
    this.#link.control(call("group_exists", leader)).then(
      ({ status }) => status === 0 || this.#formerLeaders.delete(leader),
      () => {},
    );
  }

  #sender(marker: string | undefined, leaders: Iterable<number>, formerLeaders: Iterable<number>): SignalSender {
    // A signal can orphan a process that survives it. Where nothing marks that one, it is known from the last look.
    let known = "";
    return async (signal) => {
      const lists = [[...leaders].join(" "), [...formerLeaders].join(" "), marker ? "" : known];
      const shortcut = signal === "0" && marker && known ? `any_alive ${known} || ` : "";
      const reply = await this.#link.control(shortcut + call("signal_processes", signal, marker, ...lists));
      const [found = [], denied = []] = outputOf(reply).toString().split("\n").map(pidsIn);
      known = found.join(" ");
      if (signal !== "0" && denied.length > 0) await this.#link.signalAsRoot(signal, denied);
      return known !== "";
    };
  }
}

function pidsIn(line: string): number[] {
  return (line.match(/\d+/g) ?? []).map(Number);
}
