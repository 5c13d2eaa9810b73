import { RemoteExecutionError } from "@execenv/core";
import { encodeName } from "@execenv/core/adapter";
import { isSafeToSignal } from "../commands/reports.ts";
import type { Dialect } from "../dialect.ts";
import { change, withShell } from "../files/file-requests.ts";
import type { Link } from "../link.ts";
import { WATCHDOG } from "../programs.generated.ts";
import type { EngineShell } from "../protocol/engine-shell.ts";
import { call } from "../protocol/quote.ts";
import { retire } from "../protocol/request.ts";
import type { LeaseTerms } from "../transport.ts";

const TICKS = 10;
/** A request that takes longer than this and than the time between renewals is tried again on a new connection. */
const MIN_RENEWAL_MS = 2000;
const MIN_START_MS = 5000;
/** A status of `renew_lease`. */
const LAPSED = 2;

interface Duty extends LeaseTerms {
  /** The pattern of every command's marker. */
  marker: string | undefined;
  stopsSandbox: boolean;
}

/** The process on the target that ends the env unless it hears from this side. */
export class Watchdog {
  readonly #link: Link;
  readonly #answerMs: number;
  readonly #launcher: string;
  readonly #program: Uint8Array;
  #identity: string | undefined;

  constructor(link: Link, dialect: Dialect, { intervalMs, patienceMs, marker, stopsSandbox }: Duty) {
    const tickSeconds = Math.ceil(patienceMs / 1000 / TICKS);
    const ticks = Math.ceil(patienceMs / 1000 / tickSeconds);
    this.#link = link;
    this.#answerMs = Math.max(intervalMs, MIN_RENEWAL_MS);
    this.#launcher = dialect.launcher;
    this.#program = encodeName(
      `{\n${WATCHDOG}\n${call("watch", ticks, tickSeconds, marker, dialect.shellMark, stopsSandbox)}\n}\n`,
    );
  }

  /** The request that ends it. */
  get dismissal(): string {
    return `call_off ${this.#identity ?? ""}`;
  }

  /** `missing` if it has not started or was killed, and `lapsed` if the env's folder has gone with it. */
  async renew(): Promise<"renewed" | "missing" | "lapsed"> {
    if (this.#identity === undefined) return "missing";
    const code = call("renew_lease", this.#identity);
    const { status } = await this.#link.within(this.#answerMs, (onSent) => this.#link.control(code, onSent));
    if (status === 0) return "renewed";
    return status === LAPSED ? "lapsed" : "missing";
  }

  /** Starts it, in place of any other. */
  start(): Promise<void> {
    return this.#link.within(Math.max(this.#answerMs, MIN_START_MS), (onSent) => this.#start(onSent));
  }

  async #start(onSent: (shell: EngineShell) => void): Promise<void> {
    const code = call("start_watchdog", this.#program.length, this.#launcher, this.#identity);
    await withShell(this.#link, "urgent", undefined, async (shell) => {
      onSent(shell);
      const { stdout } = await change(shell, code, this.#program);
      const identity = /^started (\S+)$/m.exec(stdout.toString())?.[1];
      this.#identity = isSafeToSignal(identity) ? identity : undefined;
      if (this.#identity !== undefined) return;
      // A part of the payload may be unread.
      retire(shell);
      const message = "The lease's watchdog did not start. Check the target's limits on processes and memory.";
      throw new RemoteExecutionError("unknown", message, { retryable: true });
    });
  }
}
