import { onAbort, Slots } from "@execenv/core/adapter";
import { request } from "../protocol/request.ts";
import { call } from "../protocol/shell-call.ts";
import type { ShellConnection } from "../shell-connection.ts";

/** A pause or a resume that lasts less than this is ignored. Such short ones also happen with a reader that keeps up. */
const DEBOUNCE_MS = 10;

/**
 * Stops a command's relays (the `cat` processes that copy its output) with SIGSTOP while its reader is slow. Pausing the
 * channel alone would block them only after every buffer on the way had filled. A file shell stops them, and resumes
 * them when it gets the next line or its own channel ends.
 */
export class RelayThrottle {
  readonly #connection: ShellConnection;
  /** The command shell's identity and the relays' pids. */
  readonly #relays: readonly [string | undefined, string];
  readonly #lock: Slots = new Slots(1);
  #debounce: NodeJS.Timeout | undefined;
  /** Set while the relays should be stopped. Aborting it resumes them. */
  #pause: AbortController | undefined;
  #resumed: Promise<void> | undefined;
  #closed: boolean = false;

  constructor(connection: ShellConnection, commandShell: string | undefined, relayPids: string) {
    this.#connection = connection;
    this.#relays = [commandShell, relayPids];
  }

  setPaused(paused: boolean): void {
    clearTimeout(this.#debounce);
    if (this.#closed || paused === (this.#pause !== undefined)) return;
    this.#debounce = setTimeout(() => (paused ? this.#stopRelays() : this.#resumeRelays()), DEBOUNCE_MS);
  }

  /** Ends all throttling. If the relays were ever stopped, it returns a promise that resolves when they run again. */
  close(): Promise<void> | undefined {
    this.#closed = true;
    clearTimeout(this.#debounce);
    this.#resumeRelays();
    return this.#resumed;
  }

  #stopRelays(): void {
    this.#pause = new AbortController();
    const { signal } = this.#pause;
    this.#resumed = this.#lock.run(() => this.#stopRelaysUntil(signal));
  }

  #resumeRelays(): void {
    this.#pause?.abort();
    this.#pause = undefined;
  }

  async #stopRelaysUntil(resume: AbortSignal): Promise<void> {
    const { fileShells } = this.#connection;
    const shell = await fileShells.acquire("urgent", resume).catch(() => undefined);
    if (!shell) return;
    fileShells.keepOneReady();
    const reply = request(shell, call("pause_relays", ...this.#relays));
    const cancel = onAbort(resume, () => shell.send("resume"));
    // If that shell was killed, it has left the relays stopped, so resume them through another shell.
    await reply
      .catch(() => this.#connection.urgentRequest(call("signal_relays", "CONT", ...this.#relays)))
      .catch(() => {});
    cancel();
    fileShells.release(shell);
  }
}
