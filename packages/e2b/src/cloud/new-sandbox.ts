import { setTimeout as sleep } from "node:timers/promises";
import { settledWithin, show, untilAborted } from "@execenv/core/adapter";
import { permanentFailure } from "@execenv/core/internal";
import type { ProvisionContext } from "@execenv/posix";
import { newSandbox, SANDBOX_LABEL } from "@execenv/posix/sandbox";
import { describe, neverSent, requestFailure, statusOf } from "../errors.ts";
import type { E2bOptions } from "../options.ts";
import type { Api, Sandbox, Specification } from "./api.ts";
import { withBackOff } from "./back-off.ts";

const ANSWER_GRACE_MS = 3000;
const REQUEST_LIMIT_MS = 2000;
/** Before each look or kill. A sandbox whose creation was cut off is only listed once it runs. */
const WAITS_MS = [0, 250, 1000];

/** A sandbox of our own. `remove` kills it however far its creation got, even if the answer was lost. */
export class NewSandbox {
  readonly #api: Api;
  readonly #name: string;
  readonly #labels: Record<string, string>;
  readonly #options: E2bOptions;
  readonly #abandoned: AbortController = new AbortController();
  #request: Promise<Sandbox> | undefined;
  #id: string | undefined;
  #mayExist: boolean = false;

  constructor(api: Api, options: E2bOptions) {
    ({ name: this.#name, labels: this.#labels } = newSandbox(options.labels));
    this.#api = api;
    this.#options = options;
  }

  async create(lifetimeSeconds: number, context: ProvisionContext): Promise<Sandbox> {
    const { template = "base", network, publicPorts = false, connectTimeoutMs } = this.#options;
    const specification: Specification = {
      templateID: template,
      timeout: lifetimeSeconds,
      metadata: this.#labels,
      network: { allowPublicTraffic: publicPorts },
      ...(network === "none" && { allow_internet_access: false }),
    };
    const send = (): Promise<Sandbox> => {
      context.abortSignal.throwIfAborted();
      this.#request = this.#send(specification);
      return untilAborted(this.#request, context.abortSignal);
    };
    const sandbox = await withBackOff(send, connectTimeoutMs, context).catch((error: unknown) => {
      if (statusOf(error) !== 404) throw requestFailure("create a sandbox", this.#api.url, error);
      const advice = 'Check its name, and that it is public or built by the team of "apiKey".';
      throw permanentFailure(
        "image_not_found",
        `E2B has no template ${show(template)} (${describe(error)}). ${advice}`,
      );
    });
    // An E2B from before this setting ignores it. One that has closed the ports gives the token that opens them.
    if (publicPorts || sandbox.trafficAccessToken) return sandbox;
    const remedy = 'Upgrade it, or accept that with "publicPorts: true".';
    throw permanentFailure("refused", `E2B at ${this.#api.url} has left the new sandbox's ports public. ${remedy}`);
  }

  /** Takes over one that another env has created. */
  adopt(id: string): void {
    this.#id = id;
    this.#mayExist = true;
  }

  async remove(): Promise<void> {
    // The answer names the sandbox, which is surer than a search.
    if (this.#request) await settledWithin(this.#request, ANSWER_GRACE_MS);
    this.#abandoned.abort();
    let failure: unknown;
    for (const waitMs of WAITS_MS) {
      if (!this.#mayExist) return;
      await sleep(waitMs);
      failure = await this.#kill().catch((error: unknown) => error);
    }
    if (failure === undefined) return;
    const which = this.#id ?? `with the metadata execenv.sandbox=${this.#name}, if there is one,`;
    throw new Error(`Sandbox ${which} was not killed (${describe(failure)}). It ends when its lifetime runs out.`);
  }

  async #send(specification: Specification): Promise<Sandbox> {
    this.#mayExist = true;
    try {
      const sandbox = await this.#api.create(specification, { abortSignal: this.#abandoned.signal });
      this.#id = sandbox.sandboxID;
      return sandbox;
    } catch (error) {
      const status = statusOf(error);
      this.#mayExist = status === undefined ? !neverSent(error) : status >= 500 && status !== 503;
      throw error;
    }
  }

  async #kill(): Promise<undefined> {
    const limit = { timeoutMs: REQUEST_LIMIT_MS };
    this.#id ??= (await this.#api.listWith({ [SANDBOX_LABEL]: this.#name }, limit))[0]?.sandboxID;
    if (this.#id === undefined) return;
    await this.#api.kill(this.#id, limit);
    this.#mayExist = false;
  }
}
