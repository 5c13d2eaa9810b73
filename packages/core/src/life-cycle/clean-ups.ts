import type { Logger } from "../contract/common-options.ts";
import { EnvError, messageOf } from "../errors.ts";
import { printable } from "../show.ts";

type Step = () => void | Promise<void>;

/** What one attempt to connect has to undo. */
export class CleanUps {
  readonly #steps: { description: string; step: Step }[] = [];
  readonly #logger: Required<Logger>;

  constructor(logger: Required<Logger>) {
    this.#logger = logger;
  }

  defer(description: string, step: Step): void {
    this.#steps.push({ description, step });
  }

  /** Runs every step once, last first. */
  async run(): Promise<void> {
    for (let next = this.#steps.pop(); next; next = this.#steps.pop()) await this.attempt(next.description, next.step);
  }

  /** Runs a step now. A failure is logged, but where the sandbox is gone there was nothing left to do. */
  async attempt(description: string, step: Step): Promise<void> {
    try {
      await step();
    } catch (thrown) {
      if (thrown instanceof EnvError && thrown.code === "environment_lost") return;
      this.#logger.warn(`Could not ${description}: ${printable(messageOf(thrown))}`);
    }
  }
}
