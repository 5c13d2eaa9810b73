import { Batcher } from "../protocol/batcher.ts";
import type { EngineShell } from "../protocol/engine-shell.ts";

const NOTHING = new Uint8Array();

/** A command's stdin, as frames to the shell's `feed`. A frame is only sent once the one before has been taken. */
export class InputFeed {
  framesSent: number = 0;
  readonly #shell: EngineShell;
  readonly #batcher: Batcher = new Batcher((payload) => this.#sendFrame(payload, "more"));
  /** Resolves when the frame that is under way has been taken. */
  #underWay: Promise<void> | undefined;
  #taken: () => void = () => {};
  #state: "open" | "closed" | "refused" = "open";
  #flushWanted: boolean = false;

  /** `blocked` holds the first frame back until `acknowledge`. */
  constructor(shell: EngineShell, blocked: boolean) {
    this.#shell = shell;
    if (blocked) void this.#expectAcknowledgement();
  }

  write(data: Uint8Array): Promise<void> {
    return this.#batcher.add(data);
  }

  /** Ends the input after what was written, and after `rest`. It does not wait for the command to read them. */
  close(rest: Uint8Array = NOTHING): void {
    void this.#batcher.flush().then(() => this.#sendFrame(rest, "last"));
  }

  /**
   * Has the target follow its output with a record, which shows that held-back bytes were not the start of one. Else a
   * command could wait for an answer to bytes that its reader never got.
   */
  flushOutput(): void {
    if (this.#underWay) this.#flushWanted = true;
    else void this.#sendFrame(NOTHING, "more");
  }

  acknowledge(): void {
    this.#underWay = undefined;
    this.#taken();
    if (!this.#flushWanted) return;
    this.#flushWanted = false;
    this.flushOutput();
  }

  /** The command has closed its stdin, or is gone. What is sent from now on is discarded. */
  refuse(): void {
    this.#state = "refused";
    this.acknowledge();
  }

  /** Ends the feed with its command, and says whether the shell is in step for another request. */
  finish(): boolean {
    const inStep = this.#state !== "refused" && !this.#underWay;
    if (inStep && this.#state === "open") this.#shell.send("0 last");
    this.refuse();
    return inStep;
  }

  async #sendFrame(payload: Uint8Array, more: "more" | "last"): Promise<void> {
    while (this.#underWay) await this.#underWay;
    if (this.#state !== "open") return;
    if (more === "last") this.#state = "closed";
    const taken = this.#expectAcknowledgement();
    this.framesSent++;
    this.#shell.send(`${payload.length} ${more}`, payload);
    await taken;
  }

  #expectAcknowledgement(): Promise<void> {
    const taken = new Promise<void>((resolve) => (this.#taken = resolve));
    this.#underWay = taken;
    return taken;
  }
}
