import { randomUUID } from "node:crypto";
import { type Backend, defineEnv, type EnvError, type ExecutionEnv, type OpenFile, unwrap } from "@execenv/core";
import { type BackgroundCommand, type StartedCommand, settledWithin, Timer } from "@execenv/core/adapter";
import type { HostOptions } from "@execenv/host";
import { hostImplementation } from "@execenv/host/internal";
import type { IncomingCall } from "../protocol/call.ts";
import { DRAIN_LIMIT_MS } from "../protocol/links.ts";
import type { CommandInput } from "./command-input.ts";

const MAX_SLACK_MS = 60_000;
const MIN_SLACK_MS = 3000;

/** One of the hub's envs on this machine: a host env, and what the env holds in it between calls and connections. */
export class Tenant {
  readonly incarnation: string = randomUUID();
  readonly host: ExecutionEnv;
  readonly commands: Map<string, { command: StartedCommand; input: CommandInput }> = new Map();
  readonly jobs: Map<string, BackgroundCommand> = new Map();
  readonly boundFiles: Map<string, OpenFile> = new Map();
  readonly #calls: Map<IncomingCall, Promise<void>> = new Map();
  readonly #lease: Timer;
  #backend: Backend | undefined;
  #closing: Promise<void> | undefined;

  constructor(options: HostOptions, leaseMs: number, onLapse: () => void) {
    const implementation = hostImplementation(options);
    // The client's own `defineEnv` checks, anchors and supervises, so calls go straight to the backend.
    this.host = defineEnv({
      ...implementation,
      open: async (context) => (this.#backend = await implementation.open(context)),
    });
    // With room for a renewal that was missed, and for both ends to dial again.
    this.#lease = new Timer(leaseMs + Math.min(leaseMs, MAX_SLACK_MS) + MIN_SLACK_MS, onLapse);
  }

  /** Every call renews the lease. */
  serve(call: IncomingCall, work: (backend: Backend) => Promise<void>): Promise<void> {
    this.#lease.restart();
    const served = this.#connect()
      .then(work)
      .finally(() => this.#calls.delete(call));
    this.#calls.set(call, served);
    return served;
  }

  /** Each step runs whatever became of the one before, and of whoever asked for this. */
  close(reason: EnvError): Promise<void> {
    this.#closing ??= (async () => {
      this.#lease.cancel();
      for (const call of this.#calls.keys()) call.interrupt(reason);
      await settledWithin(Promise.allSettled(this.#calls.values()), DRAIN_LIMIT_MS);
      const closingFiles = Promise.allSettled([...this.boundFiles.values()].map((file) => file.close()));
      await Promise.all([settledWithin(closingFiles, DRAIN_LIMIT_MS), this.host.destroy()]);
    })();
    return this.#closing;
  }

  async #connect(): Promise<Backend> {
    if (!this.#backend) unwrap(await this.host.connect());
    return this.#backend as Backend;
  }
}
