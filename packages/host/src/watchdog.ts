import type { ChildProcess } from "node:child_process";
import type { Socket } from "node:net";
import { encodeName, type OpenContext } from "@execenv/core/adapter";
import { quote } from "./commands/plan.ts";
import { invoke, type Programs } from "./commands/programs.ts";
import { WATCHDOG_SCRIPT } from "./commands/scripts.generated.ts";
import type { Session } from "./commands/sessions.ts";
import { startHelper } from "./start-helper.ts";

const PATH = "/usr/bin:/bin:/usr/local/bin";
/** After one was killed. A command that kills in a loop must not keep this process forking. */
const RESTART_MS = 100;

/**
 * The host's lease: a shell that ends the env's commands and removes its folders when this process dies. It needs no
 * renewals, since the kernel closes its input, so no stall of this process can harm the env.
 */
export class Watchdog {
  readonly #programs: Programs;
  readonly #path: string;
  /** The last line of each kind, for a shell that has to be started again. */
  readonly #lines: Map<string, string> = new Map();
  readonly #folders: string[] = [];
  #child: ChildProcess | undefined;
  #dismissed: boolean = false;

  /** It is dismissed after all that is deferred later. */
  constructor(programs: Programs, path: string | undefined, context: OpenContext) {
    this.#programs = programs;
    this.#path = [PATH, ...(path ?? "").split(":").filter((folder) => folder.startsWith("/"))].join(":");
    context.defer("end the watchdog", () => this.#dismiss());
  }

  /** The hard limit that every command carries. */
  guardMarked(hard: number): void {
    this.#tell("marker", `marker=${hard}`);
  }

  /** Where commands carry no marker. */
  guardGroups(sessions: readonly Session[]): void {
    const ids = sessions.map(({ id, start }) => (start === undefined ? id : `${id}@${start}`));
    this.#tell("groups", `groups='${ids.join(" ")}'`);
  }

  guardFolder(path: string): void {
    this.#folders.push(quote(path));
    this.#tell("folders", `set -- ${this.#folders.join(" ")}`);
  }

  /** Every path with this prefix is the stage of a write or a move. Slots count from 0, and each holds one prefix. */
  guardStages(slot: number, prefix: string): void {
    this.#tell(`stages ${slot}`, `stage_prefix_${slot}=${quote(prefix)}`);
  }

  #tell(kind: string, line: string): void {
    const isNews = this.#lines.get(kind) !== line;
    this.#lines.set(kind, line);
    if (!this.#child) this.#start();
    else if (isNews) this.#child.stdin?.write(encodeName(braced(line)));
  }

  #start(): void {
    if (this.#dismissed || this.#child) return;
    // One that cannot start is tried again with the next line.
    const child = startHelper([...invoke(this.#programs.sh), "-s"], { PATH: this.#path }, "ignore");
    if (!child) return;
    this.#child = child;
    child.on("error", () => (this.#child = undefined));
    child.on("exit", (_code, signal) => {
      this.#child = undefined;
      if (signal) setTimeout(() => this.#start(), RESTART_MS).unref();
    });
    child.unref();
    const input = (child.stdin as Socket | null)?.on("error", () => {}).unref();
    input?.write(encodeName(WATCHDOG_SCRIPT + braced([":", ...this.#lines.values()].join("\n"))));
  }

  async #dismiss(): Promise<void> {
    this.#dismissed = true;
    const child = this.#child;
    if (child?.pid === undefined) return;
    const ended = new Promise((resolve) => child.once("exit", resolve));
    child.ref();
    if (child.kill("SIGKILL")) await ended;
    else child.unref();
    child.stdin?.destroy();
  }
}

/** A shell runs a last line that was cut short, unless that leaves a brace open. */
function braced(code: string): string {
  return `{ ${code}\n}\n`;
}
