import { RemoteExecutionError } from "@execenv/core";
import { encodeName } from "@execenv/core/adapter";
import { isSafeToSignal } from "../commands/reports.ts";
import type { Dialect } from "../dialect.ts";
import { change, withShell } from "../files/file-requests.ts";
import type { Link } from "../link.ts";
import { WATCHDOG } from "../programs.generated.ts";
import { call } from "../protocol/quote.ts";
import { retire } from "../protocol/request.ts";

const TICKS = 10;

interface Duty {
  patienceMs: number;
  /** The pattern of every command's marker. */
  marker: string | undefined;
  stopsSandbox: boolean;
}

/** The process on the target that ends the env unless it hears from this side. */
export class Watchdog {
  readonly #link: Link;
  readonly #launcher: string;
  readonly #program: Uint8Array;
  #pid: number | undefined;

  constructor(link: Link, dialect: Dialect, { patienceMs, marker, stopsSandbox }: Duty) {
    const tickSeconds = Math.ceil(patienceMs / 1000 / TICKS);
    const ticks = Math.ceil(patienceMs / 1000 / tickSeconds);
    this.#link = link;
    this.#launcher = dialect.launcher;
    this.#program = encodeName(
      `{\n${WATCHDOG}\n${call("watch", ticks, tickSeconds, marker, dialect.shellMark, stopsSandbox)}\n}\n`,
    );
  }

  /** The request that ends it. */
  get dismissal(): string {
    return `call_off ${this.#pid ?? ""}`;
  }

  /** Says whether it was still there. */
  async renew(): Promise<boolean> {
    return this.#pid !== undefined && (await this.#link.control(call("renew_lease", this.#pid))).status === 0;
  }

  /** Starts it, in place of any other. */
  async start(): Promise<void> {
    const code = call("start_watchdog", this.#program.length, this.#launcher, this.#pid);
    await withShell(this.#link, "urgent", undefined, async (shell) => {
      const { stdout } = await change(shell, code, this.#program);
      const pid = Number(/^started (\d+)$/m.exec(stdout.toString())?.[1]);
      this.#pid = isSafeToSignal(pid) ? pid : undefined;
      if (this.#pid !== undefined) return;
      // A part of the payload may be unread.
      retire(shell);
      const message = "The lease's watchdog did not start. Check the target's limits on processes and memory.";
      throw new RemoteExecutionError("unknown", message, { retryable: true });
    });
  }
}
