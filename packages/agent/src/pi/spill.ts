import { EnvError, type ExecutionEnv, unwrap } from "@execenv/core";
import { messageOf } from "@execenv/core/adapter";
import { countNewlines, LF } from "../files/line-ends.ts";
import { CHUNK_BYTES } from "./chunks.ts";

/** pi's `ShellSpillOptions`. An unterminated last line counts as a line. */
export interface PiSpillOptions {
  afterBytes: number;
  afterLines: number;
}

/** Writes a command's whole output to a temporary file on the target, once the output exceeds either limit. */
export class Spill {
  /** The temporary file's path, once it has been created. */
  path: string | undefined;
  readonly #env: ExecutionEnv;
  readonly #limits: PiSpillOptions;
  #buffered: Uint8Array[] = [];
  #bufferedBytes = 0;
  #newlines = 0;
  #isOverLimit = false;

  constructor(env: ExecutionEnv, limits: PiSpillOptions) {
    this.#env = env;
    this.#limits = limits;
  }

  async add(data: Uint8Array): Promise<void> {
    this.#buffered.push(data);
    this.#bufferedBytes += data.length;
    if (!this.#isOverLimit) {
      this.#newlines += countNewlines(data);
      const lines = this.#newlines + (data.at(-1) === LF ? 0 : 1);
      this.#isOverLimit = this.#bufferedBytes > this.#limits.afterBytes || lines > this.#limits.afterLines;
    }
    if (this.#bufferedBytes >= CHUNK_BYTES) await this.flush();
  }

  /** Takes no abort signal, because the output of an aborted command must be saved too. */
  async flush(): Promise<void> {
    if (!this.#isOverLimit || this.#bufferedBytes === 0) return;
    const content = Buffer.concat(this.#buffered);
    this.#buffered = [];
    this.#bufferedBytes = 0;
    try {
      this.path ??= unwrap(await this.#env.createTempFile({ prefix: "output-", suffix: ".log" }));
      unwrap(await this.#env.appendFile(this.path, content));
    } catch (cause) {
      this.path = undefined;
      throw new EnvError("unknown", `Could not keep the command's whole output. ${messageOf(cause)}`, { cause });
    }
  }
}
