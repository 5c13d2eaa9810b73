import type { ExecutionEnv } from "@execenv/core";
import { settledWithin } from "@execenv/core/adapter";
import type { OpenSession } from "@execenv/sessions";

/** So that `destroy` keeps to its time. What is left then goes at the session's next open on that machine. */
const HASTY_CLEAN_UP_MS = 4000;
const CLEAN_UP_MS = 60_000;

/** What an open has taken so far. */
export class Holdings {
  freePlace: (() => void) | undefined;
  turn: OpenSession | undefined;
  sandbox: ExecutionEnv | undefined;
  /** The sandbox in its wrappers, once the open has succeeded. */
  served: ExecutionEnv | undefined;

  /** Gives all of it back, in the reverse order. Never rejects. */
  async giveUp({ isHasty }: { isHasty: boolean } = { isHasty: true }): Promise<void> {
    const { freePlace, turn, sandbox, served } = this;
    this.freePlace = this.turn = this.sandbox = this.served = undefined;
    if (sandbox) await turn?.leave(sandbox, AbortSignal.timeout(isHasty ? HASTY_CLEAN_UP_MS : CLEAN_UP_MS));
    await (served ?? sandbox)?.destroy().catch(() => {});
    if (turn)
      await settledWithin(turn.end({ hasOpened: served !== undefined }), isHasty ? HASTY_CLEAN_UP_MS : CLEAN_UP_MS);
    freePlace?.();
  }
}
