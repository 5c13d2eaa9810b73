import { EnvError, type ExecutionEnv, unwrap } from "@execenv/core";
import { messageOf } from "@execenv/core/adapter";
import { CHUNK_BYTES } from "./chunks.ts";

/** pi's `ShellSpillOptions`. A line that has no end yet counts. */
export interface PiSpillOptions {
  afterBytes: number;
  afterLines: number;
}

const NEWLINE = 0x0a;

/** Keeps a command's whole output in a temporary file on the target, once it is over either limit. */
export class Spill {
  /** Set once the file exists. */
  path: string | undefined;
  readonly #env: ExecutionEnv;
  readonly #limits: PiSpillOptions;
  #held: Uint8Array[] = [];
  #heldBytes = 0;
  #newlines = 0;
  #isOver = false;

  constructor(env: ExecutionEnv, limits: PiSpillOptions) {
    this.#env = env;
    this.#limits = limits;
  }

  async add(data: Uint8Array): Promise<void> {
    this.#held.push(data);
    this.#heldBytes += data.length;
    if (!this.#isOver) {
      for (const byte of data) if (byte === NEWLINE) this.#newlines++;
      const lines = this.#newlines + (data.at(-1) === NEWLINE ? 0 : 1);
      this.#isOver = this.#heldBytes > this.#limits.afterBytes || lines > this.#limits.afterLines;
    }
    if (this.#heldBytes >= CHUNK_BYTES) await this.flush();
  }

  /** It takes no signal, since the output of an aborted command is wanted too. */
  async flush(): Promise<void> {
    if (!this.#isOver || this.#heldBytes === 0) return;
    const content = Buffer.concat(this.#held);
    this.#held = [];
    this.#heldBytes = 0;
    try {
      this.path ??= unwrap(await this.#env.createTempFile({ prefix: "output-", suffix: ".log" }));
      unwrap(await this.#env.appendFile(this.path, content));
    } catch (cause) {
      this.path = undefined;
      throw new EnvError("unknown", `Could not keep the command's whole output. ${messageOf(cause)}`, { cause });
    }
  }
}
