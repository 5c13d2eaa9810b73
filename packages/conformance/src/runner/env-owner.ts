import type { CommonOptions, ExecutionEnv } from "@execenv/core";
import type { ConformanceOptions } from "../options.ts";

/** Creates envs and destroys them all at `close`, including an env whose creation finishes only after that. */
export class EnvOwner {
  readonly #create: ConformanceOptions["create"];
  readonly #envs: ExecutionEnv[] = [];
  #closed = false;

  constructor(create: ConformanceOptions["create"]) {
    this.#create = create;
  }

  async create(options: CommonOptions): Promise<ExecutionEnv> {
    if (this.#closed) throw new Error("The case has ended.");
    const env = await this.#create(options);
    if (typeof env?.exec !== "function") throw new Error("create did not return an env.");
    this.#envs.push(env);
    if (!this.#closed) return env;
    await this.close();
    throw new Error("The case has ended.");
  }

  async close(): Promise<void> {
    this.#closed = true;
    await Promise.all(this.#envs.splice(0).map(async (env) => env.destroy()));
  }
}
