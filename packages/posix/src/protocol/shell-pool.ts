import { EnvError } from "@execenv/core";
import { abortedError, onAbort } from "@execenv/core/adapter";
import type { EngineShell } from "./engine-shell.ts";
import { retire } from "./request.ts";

/** Servers turn away a burst of logins. */
const MAX_OPENING = 4;
const KEPT_IDLE = 2;
const TRIM_AFTER_MS = 10_000;
const REOPEN_AFTER_MS = 2000;

/**
 * - `queued` waits while the pool's limit of such calls is at work.
 * - `own` is for a call that its caller can keep open, and so must not be able to starve others.
 * - `urgent` is `own`, and ahead of all that wait: a kill.
 */
export type Priority = "queued" | "own" | "urgent";

interface Waiter {
  priority: Priority;
  resolve(shell: EngineShell): void;
  reject(error: unknown): void;
}

/** Shells of one program. It opens them as calls need them, and a call takes whichever has rested longest. */
export class ShellPool {
  readonly #open: () => Promise<EngineShell>;
  readonly #limit: number;
  readonly #isLinkUp: () => boolean;
  readonly #shells: Set<EngineShell> = new Set();
  readonly #counted: Set<EngineShell> = new Set();
  #idle: EngineShell[] = [];
  #waiters: Waiter[] = [];
  #opening: number = 0;
  /** Runs while the transport is taken to be at its limit. */
  #saturation: NodeJS.Timeout | undefined;
  #trimming: NodeJS.Timeout | undefined;
  #closedWith: EnvError | undefined;

  /** `isLinkUp` tells a transport that is at its limit, for which calls wait, from one that is down. */
  constructor(open: () => Promise<EngineShell>, limit: number, isLinkUp: () => boolean) {
    this.#open = open;
    this.#limit = limit;
    this.#isLinkUp = isLinkUp;
  }

  /** Whether it has a shell that would notice a loss. One that is paused does not see the end of its channel. */
  get listening(): boolean {
    return [...this.#shells].some((shell) => !shell.paused);
  }

  /** A shell of the caller's own, until it gives it back with `release`. */
  acquire(priority: Priority, abortSignal?: AbortSignal): Promise<EngineShell> {
    return new Promise((resolve, reject) => {
      if (this.#closedWith) return reject(this.#closedWith);
      let cancel = (): void => {};
      const waiter: Waiter = {
        priority,
        resolve: (shell) => [cancel(), resolve(shell)],
        reject: (error) => [cancel(), reject(error)],
      };
      if (priority === "urgent") this.#waiters.unshift(waiter);
      else this.#waiters.push(waiter);
      cancel = onAbort(abortSignal, () => {
        this.#waiters = this.#waiters.filter((other) => other !== waiter);
        reject(abortedError(abortSignal));
      });
      this.#dispatch();
    });
  }

  /** The same without a wait, if one is free. */
  takeIdle(): EngineShell | undefined {
    const shell = this.#idle.shift();
    return !shell || shell.usable ? shell : this.takeIdle();
  }

  /** Takes back a shell that is between requests, or has ended. */
  release(shell: EngineShell): void {
    this.#counted.delete(shell);
    shell.attend(undefined);
    shell.setPaused(false);
    if (shell.usable) this.#idle.push(shell);
    this.#dispatch();
    if (this.#idle.length <= KEPT_IDLE) return;
    this.#trimming ??= setTimeout(() => this.#trim(), TRIM_AFTER_MS).unref();
  }

  /** Adds a shell that has booted. */
  adopt(shell: EngineShell): void {
    if (this.#closedWith) return shell.close(this.#closedWith);
    this.#shells.add(shell);
    void shell.ended.then(() => {
      this.#shells.delete(shell);
      this.#idle = this.#idle.filter((other) => other !== shell);
      this.#endSaturation();
    });
    this.release(shell);
  }

  /** Adds a shell that is still starting. Calls wait for it as for one that the pool has opened. */
  expect(starting: Promise<EngineShell>): void {
    void this.#grow(starting);
  }

  /** Opens a second shell in the background, if there is only one. */
  addSpare(): void {
    if (this.#shells.size + this.#opening === 1 && !this.#saturation) void this.#grow();
  }

  /** Opens a shell in the background, unless one is free or soon will be. */
  keepOneReady(): void {
    const ready = this.#idle.length + this.#counted.size + this.#opening;
    if (ready === 0 && !this.#saturation) void this.#grow();
  }

  /** Opens a shell in the background, beside those that are on their way and may never come. */
  openAnother(): void {
    if (!this.#saturation && !this.#closedWith) void this.#grow();
  }

  /** Closes the shells that are not at work. */
  dropIdle(): void {
    for (const shell of this.#idle.splice(0)) retire(shell);
  }

  close(error: EnvError): void {
    this.#closedWith = error;
    clearTimeout(this.#saturation);
    clearTimeout(this.#trimming);
    for (const waiter of this.#waiters.splice(0)) waiter.reject(error);
    for (const shell of this.#shells) shell.close(error);
  }

  #dispatch(): void {
    let unserved = 0;
    let room = this.#limit - this.#counted.size;
    this.#waiters = this.#waiters.filter((waiter) => {
      if (waiter.priority === "queued" && room-- <= 0) return true;
      const shell = this.takeIdle();
      if (!shell) return ++unserved;
      if (waiter.priority === "queued") this.#counted.add(shell);
      waiter.resolve(shell);
      return false;
    });
    while (!this.#saturation && this.#opening < Math.min(unserved, MAX_OPENING)) void this.#grow();
  }

  async #grow(starting: Promise<EngineShell> = this.#open()): Promise<void> {
    this.#opening++;
    const askedFor = new Set(this.#waiters);
    try {
      const shell = await starting.finally(() => this.#opening--);
      this.adopt(shell);
    } catch (error) {
      if (this.#closedWith) return;
      const mayBeFull = !(error instanceof EnvError) || error.retryable;
      // Attempts that time out can overlap without end, so a call does not wait for the last of those.
      const timedOut = error instanceof EnvError && error.reason === "timeout";
      if (mayBeFull && this.#shells.size > 0 && this.#isLinkUp()) {
        this.#saturation ??= setTimeout(() => this.#endSaturation(), REOPEN_AFTER_MS);
      } else if (!mayBeFull || timedOut || this.#opening === 0) {
        // A call that came later gets an attempt of its own, since the cause may have passed before it was made.
        const failed = this.#waiters.filter((waiter) => !mayBeFull || askedFor.has(waiter));
        this.#waiters = this.#waiters.filter((waiter) => !failed.includes(waiter));
        for (const waiter of failed) waiter.reject(error);
        this.#dispatch();
      }
    }
  }

  #endSaturation(): void {
    clearTimeout(this.#saturation);
    this.#saturation = undefined;
    this.#dispatch();
  }

  #trim(): void {
    this.#trimming = undefined;
    for (const shell of this.#idle.splice(0, this.#idle.length - KEPT_IDLE)) retire(shell);
  }
}
