import { EnvError } from "@execenv/core";
import { abortedError, onAbort } from "@execenv/core/adapter";
import type { EngineShell } from "./engine-shell.ts";
import { discardShell } from "./request.ts";

/** How many shells may be opening at once. Servers refuse a larger burst of logins. */
const MAX_OPENING = 4;
const KEPT_IDLE = 2;
const TRIM_AFTER_MS = 10_000;
const REOPEN_AFTER_MS = 2000;

/**
 * - `limited` counts against the pool's limit of concurrent calls, and waits while that is reached.
 * - `unlimited` does not count. It is for a stream or an open file, which its caller could keep forever.
 * - `urgent` does not count either, and goes to the front of the queue. It is for kills and lease renewals.
 */
export type Priority = "limited" | "unlimited" | "urgent";

interface Waiter {
  priority: Priority;
  resolve(shell: EngineShell): void;
  reject(error: unknown): void;
}

/** A pool of file shells or of command shells. It opens them on demand, and hands out the one that has been idle longest. */
export class ShellPool {
  readonly #open: () => Promise<EngineShell>;
  readonly #limit: number;
  readonly #isConnected: () => boolean;
  readonly #shells: Set<EngineShell> = new Set();
  /** The shells that are serving `limited` calls. */
  readonly #limitedInUse: Set<EngineShell> = new Set();
  #idle: EngineShell[] = [];
  #waiters: Waiter[] = [];
  #opening: number = 0;
  /** While this timer runs, no shell is opened, because the transport seems to be at its limit of channels. */
  #openPause: NodeJS.Timeout | undefined;
  #trimTimer: NodeJS.Timeout | undefined;
  #closedWith: EnvError | undefined;

  /** If a shell fails to open while `isConnected()`, the transport is assumed to be full, so calls wait instead of failing. */
  constructor(open: () => Promise<EngineShell>, limit: number, isConnected: () => boolean) {
    this.#open = open;
    this.#limit = limit;
    this.#isConnected = isConnected;
  }

  /** Only an unpaused shell shows that the connection is up, because a paused one does not see its channel end. */
  get hasUnpausedShell(): boolean {
    return [...this.#shells].some((shell) => !shell.paused);
  }

  /** Waits for a shell, which is reserved for the caller until it calls `release`. */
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

  /** Like `acquire`, but synchronous. Returns `undefined` if no shell is idle. */
  takeIdle(): EngineShell | undefined {
    const shell = this.#idle.shift();
    return !shell || shell.usable ? shell : this.takeIdle();
  }

  /** Returns a shell to the pool. It must have no request in flight, or have ended. */
  release(shell: EngineShell): void {
    this.#limitedInUse.delete(shell);
    shell.setListener(undefined);
    shell.setPaused(false);
    if (shell.usable) this.#idle.push(shell);
    this.#dispatch();
    if (this.#idle.length <= KEPT_IDLE) return;
    this.#trimTimer ??= setTimeout(() => this.#trim(), TRIM_AFTER_MS).unref();
  }

  /** Adds a shell that has booted. */
  add(shell: EngineShell): void {
    if (this.#closedWith) return shell.close(this.#closedWith);
    this.#shells.add(shell);
    void shell.ended.then(() => {
      this.#shells.delete(shell);
      this.#idle = this.#idle.filter((other) => other !== shell);
      this.#allowOpening();
    });
    this.release(shell);
  }

  /** Opens a second shell in the background, if there is only one. */
  addSpare(): void {
    if (this.#shells.size + this.#opening === 1 && !this.#openPause) void this.grow();
  }

  /** Opens a shell in the background, unless one is idle, opening, or serving a call that will end by itself. */
  keepOneReady(): void {
    const ready = this.#idle.length + this.#limitedInUse.size + this.#opening;
    if (ready === 0 && !this.#openPause) void this.grow();
  }

  /** Opens a shell in the background even if others are already opening, since those attempts may hang. */
  openAnother(): void {
    if (!this.#openPause && !this.#closedWith) void this.grow();
  }

  closeIdle(): void {
    for (const shell of this.#idle.splice(0)) discardShell(shell);
  }

  close(error: EnvError): void {
    this.#closedWith = error;
    clearTimeout(this.#openPause);
    clearTimeout(this.#trimTimer);
    for (const waiter of this.#waiters.splice(0)) waiter.reject(error);
    for (const shell of this.#shells) shell.close(error);
  }

  #dispatch(): void {
    let unserved = 0;
    let room = this.#limit - this.#limitedInUse.size;
    this.#waiters = this.#waiters.filter((waiter) => {
      if (waiter.priority === "limited" && room-- <= 0) return true;
      const shell = this.takeIdle();
      if (!shell) return ++unserved;
      if (waiter.priority === "limited") this.#limitedInUse.add(shell);
      waiter.resolve(shell);
      return false;
    });
    while (!this.#openPause && this.#opening < Math.min(unserved, MAX_OPENING)) void this.grow();
  }

  /** Opens one more shell, or adds one that is already starting. Waiting calls get the shell or its error. */
  async grow(starting: Promise<EngineShell> = this.#open()): Promise<void> {
    this.#opening++;
    const earlierWaiters = new Set(this.#waiters);
    try {
      const shell = await starting.finally(() => this.#opening--);
      this.add(shell);
    } catch (error) {
      if (this.#closedWith) return;
      const mayBeFull = !(error instanceof EnvError) || error.retryable;
      // After a timeout, fail the calls although other attempts are pending. Overlapping attempts could go on forever.
      const timedOut = error instanceof EnvError && error.reason === "timeout";
      if (mayBeFull && this.#shells.size > 0 && this.#isConnected()) {
        this.#openPause ??= setTimeout(() => this.#allowOpening(), REOPEN_AFTER_MS);
      } else if (!mayBeFull || timedOut || this.#opening === 0) {
        // Calls made after this attempt began get a new attempt, since the cause of the failure may be gone.
        const failed = this.#waiters.filter((waiter) => !mayBeFull || earlierWaiters.has(waiter));
        this.#waiters = this.#waiters.filter((waiter) => !failed.includes(waiter));
        for (const waiter of failed) waiter.reject(error);
        this.#dispatch();
      }
    }
  }

  #allowOpening(): void {
    clearTimeout(this.#openPause);
    this.#openPause = undefined;
    this.#dispatch();
  }

  #trim(): void {
    this.#trimTimer = undefined;
    for (const shell of this.#idle.splice(0, this.#idle.length - KEPT_IDLE)) discardShell(shell);
  }
}
