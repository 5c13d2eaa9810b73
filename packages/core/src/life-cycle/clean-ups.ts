import type { Logger } from "../contract/common-options.ts";
import { hasCode } from "../convert-errors.ts";
import { messageOf } from "../errors.ts";
import { printable } from "../show.ts";

type Step = () => void | Promise<void>;

/** The clean-up steps that an adapter has registered during one attempt to connect. */
export class CleanUps {
  readonly #steps: { description: string; step: Step }[] = [];
  readonly #logger: Required<Logger>;

  constructor(logger: Required<Logger>) {
    this.#logger = logger;
  }

  defer(description: string, step: Step): void {
    this.#steps.push({ description, step });
  }

  /** Runs every step once, in reverse order. */
  async run(): Promise<void> {
    for (let next = this.#steps.pop(); next; next = this.#steps.pop()) await this.runStep(next.description, next.step);
  }

  /** Runs a step now and logs its failure, unless it failed because the sandbox is already gone. */
  async runStep(description: string, step: Step): Promise<void> {
    try {
      await step();
    } catch (thrown) {
      if (hasCode(thrown, "environment_lost")) return;
      this.#logger.warn(`Could not ${description}: ${printable(messageOf(thrown))}`);
    }
  }
}
