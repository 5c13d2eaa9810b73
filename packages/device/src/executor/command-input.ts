import type { StartedCommand } from "@execenv/core";
import { failure, messageOf, settledWithin } from "@execenv/core/adapter";
import type { IncomingCall } from "../protocol/call.ts";
import { chunksOf } from "../protocol/values.ts";
import { TarNameParser } from "./tar-names.ts";

/** How long a signal waits for input that was sent before it. It is short because the command may never read stdin. */
const INPUT_WAIT_MS = 100;

type NotifyEntry = (name: string) => Promise<void>;

/** Writes a call's data to a command's stdin. Only an `end` frame closes stdin, so lost input never looks like EOF. */
export class CommandInput {
  readonly #waiting: Set<() => void> = new Set();
  #written: number = 0;
  /** The highest count that has been waited for, so that repeated signals do not each wait for the same input. */
  #awaited: number = 0;

  /** If the input is a tar archive, each entry is passed to the command only after `notifyEntry` has resolved for it. */
  constructor(call: IncomingCall, command: StartedCommand, notifyEntry: NotifyEntry) {
    this.#pipeToStdin(call, command, notifyEntry).catch(() => {});
  }

  /** Waits briefly until `count` bytes are written. A signal is a separate call, and could overtake earlier input. */
  async waitUntilWritten(count: number): Promise<void> {
    if (count <= Math.max(this.#written, this.#awaited)) return;
    this.#awaited = count;
    let check = (): void => {};
    const reached = new Promise<void>((resolve) => (check = () => this.#written >= count && resolve()));
    this.#waiting.add(check);
    await settledWithin(reached, INPUT_WAIT_MS);
    this.#waiting.delete(check);
  }

  async #pipeToStdin(call: IncomingCall, command: StartedCommand, notifyEntry: NotifyEntry): Promise<void> {
    const archive = new TarNameParser();
    for await (const chunk of chunksOf(call)) {
      try {
        for (const name of archive.push(chunk)) await notifyEntry(name);
      } catch (refusal) {
        // Interrupting the call kills the command, which would otherwise wait forever for the rest of its input.
        if (!call.abortSignal.aborted)
          call.interrupt(failure("policy_denied", messageOf(refusal), { mayHaveRun: true }));
        return;
      }
      await command.write(chunk);
      this.#written += chunk.length;
      for (const check of this.#waiting) check();
    }
    await command.closeStdin();
  }
}
