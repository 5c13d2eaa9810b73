import { onAbort } from "@execenv/core/adapter";
import type { Link } from "../link.ts";
import { call } from "../protocol/quote.ts";
import { request } from "../protocol/request.ts";

/** A reader that keeps up pauses for less than this, and so does the wait for output that is already on its way. */
const SETTLE_MS = 10;

/**
 * Stops a command's relays while its reader lags. Pausing the channel would stop them too, but only once every buffer
 * on the way is full. A file shell holds them, and lets them go on a word or at the end of its own channel.
 */
export class Brake {
  readonly #link: Link;
  readonly #commandShell: string | undefined;
  readonly #relays: string;
  #settling: NodeJS.Timeout | undefined;
  #hold: AbortController | undefined;
  #holds: Promise<void> | undefined;
  #removed: boolean = false;

  constructor(link: Link, commandShell: string | undefined, relays: string) {
    this.#link = link;
    this.#commandShell = commandShell;
    this.#relays = relays;
  }

  follow(paused: boolean): void {
    clearTimeout(this.#settling);
    if (this.#removed || paused === (this.#hold !== undefined)) return;
    this.#settling = setTimeout(() => (paused ? this.#apply() : this.#letGo()), SETTLE_MS);
  }

  /** Lets go for good. If the relays were ever held, the promise resolves when they run again. */
  remove(): Promise<void> | undefined {
    this.#removed = true;
    clearTimeout(this.#settling);
    this.#letGo();
    return this.#holds;
  }

  #apply(): void {
    this.#hold = new AbortController();
    const { signal } = this.#hold;
    this.#holds = Promise.resolve(this.#holds).then(() => this.#holdUntil(signal));
  }

  #letGo(): void {
    this.#hold?.abort();
    this.#hold = undefined;
  }

  async #holdUntil(released: AbortSignal): Promise<void> {
    const { files } = this.#link;
    const shell = await files.acquire("urgent", released).catch(() => undefined);
    if (!shell) return;
    files.keepOneReady();
    const reply = request(shell, call("hold_relays", this.#commandShell, this.#relays));
    const cancel = onAbort(released, () => shell.send("release"));
    // A shell that was killed has let nothing go.
    const release = (): Promise<unknown> =>
      this.#link.control(call("signal_relays", "CONT", this.#commandShell, this.#relays));
    await reply.catch(release).catch(() => {});
    cancel();
    files.release(shell);
  }
}
