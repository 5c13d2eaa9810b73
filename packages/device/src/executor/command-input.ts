import type { StartedCommand } from "@execenv/core";
import { failure, messageOf, settledWithin } from "@execenv/core/adapter";
import type { IncomingCall } from "../protocol/call.ts";
import { chunksOf } from "../protocol/values.ts";
import { TarNames } from "./tar-names.ts";

/** How long a signal waits for earlier input, which the command may never read. */
const PATIENCE_MS = 100;

/** Hands a command its input. Only the caller's `end` closes that, so input that was cut short never looks whole. */
export class CommandInput {
  readonly #waiting: Set<() => void> = new Set();
  #fed: number = 0;
  #awaited: number = 0;

  /** If the input is a tar archive, the command gets an entry only after `showEntry` has resolved for it. */
  constructor(call: IncomingCall, command: StartedCommand, showEntry: (name: string) => Promise<void>) {
    this.#feed(call, command, showEntry).catch(() => {});
  }

  /** Waits a moment until so many bytes have been handed over, since a signal travels apart and could overtake them. */
  async reach(count: number): Promise<void> {
    if (count <= Math.max(this.#fed, this.#awaited)) return;
    this.#awaited = count;
    let check = (): void => {};
    const reached = new Promise<void>((resolve) => (check = () => this.#fed >= count && resolve()));
    this.#waiting.add(check);
    await settledWithin(reached, PATIENCE_MS);
    this.#waiting.delete(check);
  }

  async #feed(call: IncomingCall, command: StartedCommand, showEntry: (name: string) => Promise<void>): Promise<void> {
    const archive = new TarNames();
    for await (const chunk of chunksOf(call)) {
      try {
        for (const name of archive.push(chunk)) await showEntry(name);
      } catch (refusal) {
        // This ends the command, which would otherwise wait for the rest of its input.
        if (!call.abortSignal.aborted)
          call.interrupt(failure("policy_denied", messageOf(refusal), { mayHaveRun: true }));
        return;
      }
      await command.write(chunk);
      this.#fed += chunk.length;
      for (const check of this.#waiting) check();
    }
    await command.closeStdin();
  }
}
