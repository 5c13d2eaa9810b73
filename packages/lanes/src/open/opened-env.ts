import { EnvError, type ExecutionEnv, type Logger, wrapEnv } from "@execenv/core";
import { failure, messageOf, Slots, settledWithin, show } from "@execenv/core/adapter";
import type { OpenSession, Session, Snapshot } from "@execenv/sessions";
import type { Reporter } from "../events/reporter.ts";
import type { LaneEnv } from "../lanes.ts";
import type { Holdings } from "./resources.ts";

const DESTROY_LIMIT_MS = 10_000;

interface Parts {
  holdings: Holdings;
  served: ExecutionEnv;
  session: Session | undefined;
  reporter: Reporter;
  logger: Required<Logger>;
}

/** An env that has been handed out, and the ways in which that ends. */
export class OpenedEnv {
  readonly env: LaneEnv;
  /** Resolves when all has been given back, however that came about. */
  readonly over: Promise<void>;
  readonly #parts: Parts;
  /** The session, if it has a store. */
  readonly #stored: OpenSession | undefined;
  readonly #saves: Slots = new Slots(1);
  readonly #destroyed: AbortController = new AbortController();
  #markOver: () => void = () => {};
  #releasing: Promise<void> | undefined;
  #isEnding: boolean = false;

  constructor(parts: Parts) {
    const { served, session, holdings } = parts;
    this.#parts = parts;
    this.#stored = holdings.turn?.isStored ? holdings.turn : undefined;
    this.over = new Promise((resolve) => (this.#markOver = resolve));
    const overrides: Partial<LaneEnv> = {
      session,
      destroy: () => this.#destroy(),
      suspend: (abortSignal) => this.#suspend(abortSignal),
      supports: (feature) => served.supports(feature) && !(feature === "suspend" && this.#stored),
    };
    this.env = wrapEnv(served, overrides, { unlisted: "forward" }) as LaneEnv;
    this.env[Symbol.asyncDispose] = () => this.dispose();
  }

  async save(abortSignal: AbortSignal | undefined): Promise<Snapshot> {
    const report = this.#parts.reporter.begin({ type: "save" });
    try {
      const snapshot = await this.#save({ isLast: false }, abortSignal);
      report(undefined, { snapshot: snapshot.id });
      return snapshot;
    } catch (thrown) {
      report(thrown);
      throw thrown;
    }
  }

  /** Those who ask at once share one attempt. After a failure there can be another. */
  release(abortSignal: AbortSignal | undefined): Promise<void> {
    this.#releasing ??= this.#release(abortSignal).catch((thrown: unknown) => {
      this.#releasing = undefined;
      throw thrown;
    });
    return this.#releasing;
  }

  /** A release that has nobody to tell of its failure, and so cannot keep the sandbox. */
  async dispose(): Promise<void> {
    if (!this.#isEnding || this.#releasing) {
      await this.release(undefined).catch((thrown: unknown) => {
        const cause = messageOf((thrown as Error).cause ?? thrown);
        this.#parts.logger.error(
          `Session ${show(this.#parts.session?.id)} was NOT saved, and its env is destroyed. ${cause}`,
        );
      });
    }
    await this.#destroy();
  }

  async #release(abortSignal: AbortSignal | undefined): Promise<void> {
    if (!this.#stored) return this.#destroy();
    const report = this.#isEnding ? () => {} : this.#parts.reporter.begin({ type: "release" });
    try {
      const snapshot = await this.#save({ isLast: true }, abortSignal);
      await this.#end({ isHasty: false });
      report(undefined, { snapshot: snapshot.id });
    } catch (thrown) {
      const { code = "unknown", reason, retryable } = thrown instanceof EnvError ? thrown : {};
      if (code === "environment_lost") await this.#end({ isHasty: true });
      report(thrown);
      const fate =
        this.#isEnding || code === "session.lost" ? "" : " Its sandbox is kept: release it again, or destroy it.";
      const message = `Session ${show(this.#parts.session?.id)} was not saved.${fate} ${messageOf(thrown)}`;
      throw failure(code, message, { reason, retryable, cause: thrown });
    }
  }

  async #save(kind: { isLast: boolean }, abortSignal: AbortSignal | undefined): Promise<Snapshot> {
    const turn = this.#stored;
    if (!turn)
      throw failure(
        "invalid",
        'Only an env that was opened with a sessionId, on a lane with "snapshots", can be saved.',
      );
    const signal = AbortSignal.any([this.#destroyed.signal, ...(abortSignal ? [abortSignal] : [])]);
    const destroyed = failure("destroyed", "The env has been destroyed.");
    const saving = this.#saves.run(async () => {
      if (this.#isEnding) throw destroyed;
      const snapshot = await turn.save(kind, signal);
      // No save that is queued behind the last one may find the workspace half removed.
      if (kind.isLast) void this.#end({ isHasty: false });
      return snapshot;
    }, signal);
    return saving.catch((thrown: unknown) => Promise.reject(this.#destroyed.signal.aborted ? destroyed : thrown));
  }

  async #suspend(abortSignal: AbortSignal | undefined): ReturnType<ExecutionEnv["suspend"]> {
    if (this.#stored)
      throw failure("not_supported", "A session with snapshots cannot be suspended. Release it instead.");
    const result = await this.#parts.served.suspend(abortSignal);
    if (result.ok) await this.#destroy();
    return result;
  }

  async #destroy(): Promise<void> {
    const report = this.#isEnding ? undefined : this.#parts.reporter.begin({ type: "release" });
    this.#destroyed.abort();
    await settledWithin(this.#end({ isHasty: true }), DESTROY_LIMIT_MS);
    report?.(undefined);
  }

  #end(pace: { isHasty: boolean }): Promise<void> {
    if (this.#isEnding) return this.over;
    this.#isEnding = true;
    const giveUp = (): Promise<void> => this.#parts.holdings.giveUp(pace);
    void (this.#stored ? this.#saves.run(giveUp) : giveUp()).finally(this.#markOver);
    return this.over;
  }
}
