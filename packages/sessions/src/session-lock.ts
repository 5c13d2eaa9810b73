import { hostname } from "node:os";
import type { EnvError, Logger } from "@execenv/core";
import { failure, MAX_TIMER_MS, messageOf, Slots, show } from "@execenv/core/adapter";
import { livenessOf, processMark } from "@execenv/core/internal";
import {
  type Found,
  type Holder,
  liveHolder,
  newRecord,
  randomName,
  readRecord,
  recordKey,
  type SessionRecord,
  serialize,
} from "./record.ts";
import type { Signal, Store } from "./store/store.ts";

const MAX_ATTEMPTS = 5;
const RENEWALS_PER_LEASE = 3;

export interface LockRequest {
  store: Store;
  sessionId: string;
  leaseMs: number;
  logger: Required<Logger>;
  /** Takes a session whose record is damaged, as if it were new. */
  evenIfDamaged?: boolean;
}

/** The right to write one session. It is renewed until it is given back, and each write checks that it still stands. */
export class SessionLock {
  readonly store: Store;
  /** Whether the session was created by this claim. */
  readonly isNew: boolean;
  /** Whether it was taken from a holder who may only have stalled. */
  readonly hasRival: boolean;
  readonly #claim: LockRequest;
  readonly #token: string;
  readonly #writes: Slots = new Slots(1);
  #state: Pick<Found, "record" | "tag">;
  #timer: NodeJS.Timeout | undefined;
  #isOver: boolean = false;
  #loss: EnvError | undefined;

  private constructor(
    claim: LockRequest,
    state: Pick<Found, "record" | "tag">,
    token: string,
    before: Found | undefined,
  ) {
    this.store = claim.store;
    this.isNew = !before;
    this.hasRival = Boolean(before?.record.holder && livenessOf(before.record.holder.process) !== "dead");
    this.#claim = claim;
    this.#token = token;
    this.#state = state;
    this.#renewLater();
  }

  /** Creates the session if need be. Throws `session.busy`. No abort cuts a write short, whose outcome must be known. */
  static async take(claim: LockRequest, abortSignal: Signal): Promise<SessionLock> {
    const { store, sessionId, leaseMs } = claim;
    const token = randomName(8);
    const holder: Holder = { token, leaseMs, host: hostname(), pid: process.pid, process: processMark() };
    const ifDamaged = claim.evenIfDamaged ? newRecord(sessionId) : undefined;
    let replaced: Found | undefined;
    for (let attempt = 1; attempt <= MAX_ATTEMPTS; attempt++) {
      const found = await readRecord(store, sessionId, attempt === 1 ? abortSignal : undefined, ifDamaged);
      // A write whose answer was lost is refused when it is sent again.
      if (found?.record.holder?.token === token) return new SessionLock(claim, found, token, replaced);
      requireFree(found);
      replaced = found;
      const before = found?.record ?? newRecord(sessionId);
      const record = { ...before, holder, revision: randomName(8), ...(before.holder && { epoch: randomName(4) }) };
      const tag = await store
        .swap(recordKey(sessionId), found?.tag, serialize(record))
        .catch(async (thrown: unknown) => {
          await retract(claim, token);
          throw thrown;
        });
      if (tag !== undefined) return new SessionLock(claim, { record, tag }, token, replaced);
    }
    throw busy(sessionId, "is being opened by others");
  }

  get record(): SessionRecord {
    return this.#state.record;
  }

  /** Set once the session is known to be another's, or deleted. */
  get loss(): EnvError | undefined {
    return this.#loss;
  }

  /** Throws `session.lost`. After any other failure, the change may yet take effect. */
  update(change: (record: SessionRecord) => Partial<SessionRecord>): Promise<void> {
    return this.#writes.run(() => this.#write(change));
  }

  /** Throws unless the store is there, and the session is still ours. */
  confirm(abortSignal: Signal): Promise<void> {
    return this.#writes.run(() => this.#refresh(abortSignal), abortSignal);
  }

  /** Never rejects: the lease then lapses by itself. */
  async giveBack(): Promise<void> {
    if (this.#stop()) return;
    await this.update(() => ({ holder: null })).catch((thrown: unknown) => {
      if (!this.#loss) this.#warn("stays busy until its lease lapses", thrown);
    });
  }

  /** Removes the record, and with it the hold. */
  async erase(): Promise<void> {
    await this.#writes.run(async () => {
      await this.#refresh(undefined);
      await this.store.removeIf(recordKey(this.#claim.sessionId), this.#state.tag);
      this.#stop();
    });
  }

  async #write(change: (record: SessionRecord) => Partial<SessionRecord>): Promise<void> {
    const { store, sessionId } = this.#claim;
    for (let attempt = 1; attempt <= MAX_ATTEMPTS; attempt++) {
      if (this.#loss) throw this.#loss;
      const record = { ...this.record, ...change(this.record), revision: randomName(8) };
      const tag = await store.swap(recordKey(sessionId), this.#state.tag, serialize(record));
      if (tag !== undefined) return void (this.#state = { record, tag });
      // The other writer may have been this very request, or an earlier one whose answer was lost.
      const found = await readRecord(store, sessionId, undefined);
      if (found?.record.revision === record.revision) return void (this.#state = found);
      this.#adopt(found);
    }
    const message = `${store.name} keeps refusing to write the record of session ${show(sessionId)}. Try again.`;
    throw failure("store.failed", message, { reason: "conflict", retryable: true });
  }

  async #refresh(abortSignal: Signal): Promise<void> {
    if (this.#loss) throw this.#loss;
    this.#adopt(await readRecord(this.store, this.#claim.sessionId, abortSignal));
  }

  #adopt(found: Found | undefined): void {
    if (found?.record.holder?.token === this.#token) return void (this.#state = found);
    const what = found ? "was taken over after this process's lease had lapsed" : "has been removed from its store";
    const advice =
      "This env can no longer save it. Copy out what you need, destroy the env, and open the session again.";
    this.#loss = failure("session.lost", `Session ${show(this.#claim.sessionId)} ${what}. ${advice}`);
    throw this.#loss;
  }

  #renewLater(): void {
    if (this.#isOver) return;
    const delayMs = Math.min(this.#claim.leaseMs / RENEWALS_PER_LEASE, MAX_TIMER_MS);
    this.#timer = setTimeout(() => void this.#renew(), delayMs).unref();
  }

  async #renew(): Promise<void> {
    try {
      await this.#writes.run(async () => (this.#isOver ? undefined : this.#write(() => ({}))));
    } catch (thrown) {
      if (this.#loss) return this.#claim.logger.error(this.#loss.message);
      this.#warn("could not renew its lease", thrown);
    }
    this.#renewLater();
  }

  /** Says whether it had stopped before. */
  #stop(): boolean {
    const wasOver = this.#isOver;
    this.#isOver = true;
    clearTimeout(this.#timer);
    return wasOver;
  }

  #warn(what: string, thrown: unknown): void {
    this.#claim.logger.warn(`Session ${show(this.#claim.sessionId)} ${what}: ${messageOf(thrown)}`);
  }
}

/** A claim that failed may have been written all the same, and would keep the session busy for a whole lease. */
async function retract({ store, sessionId }: LockRequest, token: string): Promise<void> {
  try {
    const found = await readRecord(store, sessionId, undefined);
    if (found?.record.holder?.token !== token) return;
    await store.swap(
      recordKey(sessionId),
      found.tag,
      serialize({ ...found.record, holder: null, revision: randomName(8) }),
    );
  } catch {
    // The claim's own failure is the one to report.
  }
}

export function requireFree(found: Found | undefined): void {
  const holder = found && liveHolder(found);
  if (holder) throw busy(found.record.sessionId, `is open in process ${show(holder.pid)} on ${show(holder.host)}`);
}

function busy(sessionId: string, where: string): EnvError {
  const message = `Session ${show(sessionId)} ${where}. Try again after its release, or pass waitMs.`;
  return failure("session.busy", message, { retryable: true });
}
