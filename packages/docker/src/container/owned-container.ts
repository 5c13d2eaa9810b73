import { setTimeout as sleep } from "node:timers/promises";
import { failure, show, throwIfAborted } from "@execenv/core/adapter";
import type { LeaseTerms, ProvisionContext } from "@execenv/posix";
import { SANDBOX_LABEL, shellFailure } from "@execenv/posix/sandbox";
import type { Daemon } from "../daemon/daemon.ts";
import { explain, hasStatus, Refusal } from "../errors.ts";
import { imageIsAbsent, pullImage } from "../image/pull.ts";
import type { DockerOptions } from "../options.ts";
import { Container, inspect, REQUEST_LIMIT_MS } from "./container.ts";
import { isolatingNetwork, SANDBOX_NETWORK } from "./network.ts";
import { removeContainer } from "./removal.ts";
import { choosesNetwork, type Specification, specify } from "./specification.ts";

/** How long to look out for a container that the daemon may still be creating. */
const SEARCH_MS = 2000;
const SEARCH_PAUSE_MS = 100;

/** A container that an env creates. Whatever becomes of `start`, `remove` leaves nothing of it. */
export class OwnedContainer {
  readonly #daemon: Daemon;
  readonly #image: string;
  readonly #options: DockerOptions;
  readonly #specification: Specification;
  #id: string | undefined;
  #unanswered: boolean = false;

  constructor(daemon: Daemon, image: string, options: DockerOptions, lease: LeaseTerms) {
    this.#daemon = daemon;
    this.#image = image;
    this.#options = options;
    this.#specification = specify(image, options, lease);
  }

  async start(context: ProvisionContext): Promise<Container> {
    const { abortSignal } = context;
    const id = await this.#pullAndCreate(context);
    try {
      await this.#daemon.api(abortSignal).getContainer(id).start();
    } catch (thrown) {
      if (hasStatus(thrown, 404) && /network/.test(thrown.message) && !choosesNetwork(this.#specification)) {
        const message = `The network ${show(SANDBOX_NETWORK)} was removed as the container started. Try again.`;
        throw failure("connect_failed", message, { reason: "removed" });
      }
      const noShell = thrown instanceof Refusal ? shellFailure(this.#image, thrown.message) : undefined;
      throw noShell ?? explain(`start a container of ${show(this.#image)}`, thrown);
    }
    const info = await inspect(this.#daemon, id, abortSignal);
    if (info) return new Container(this.#daemon, info);
    throw failure("connect_failed", "The container was removed as it started.", { reason: "removed" });
  }

  remove(): Promise<void> {
    const find = async (): Promise<string | undefined> => (this.#unanswered ? this.#search() : undefined);
    const { name } = this.#specification;
    return removeContainer(this.#daemon, this.#options, { name, id: this.#id, label: this.#label(), find });
  }

  #label(): string {
    return `${SANDBOX_LABEL}=${this.#specification.Labels[SANDBOX_LABEL]}`;
  }

  async #pullAndCreate(context: ProvisionContext): Promise<string> {
    const { pull = "missing" } = this.#options;
    let id = pull === "always" ? undefined : await this.#create(context.abortSignal);
    if (id) return id;
    if (pull === "never") throw imageIsAbsent(this.#image, 'Pull or build it, or leave out pull: "never".');
    await context.takeTime(pullImage(this.#daemon, this.#image, this.#options, context));
    id = await this.#create(context.abortSignal);
    if (id) return id;
    const message = `The pull of ${show(this.#image)} ended, but the daemon does not have the image.`;
    throw failure("connect_failed", message, { reason: "pull_failed" });
  }

  /** `undefined` if the image is missing. The daemon would go on after an abort, so its answer is always awaited. */
  async #create(abortSignal: AbortSignal): Promise<string | undefined> {
    const { name, platform, ...body } = await this.#withNetwork(abortSignal);
    throwIfAborted(abortSignal);
    const request = { _query: { name, platform }, _body: body };
    try {
      this.#id = (await this.#daemon.api(AbortSignal.timeout(REQUEST_LIMIT_MS)).createContainer(request as object)).id;
      return this.#id;
    } catch (thrown) {
      // Above 501 it is a proxy that answers, and it does not know either.
      this.#unanswered = !(thrown instanceof Refusal) || thrown.status > 501;
      if (hasStatus(thrown, 404) && /image/i.test(thrown.message)) return undefined;
      throw explain(`create a container of ${show(this.#image)}`, thrown);
    }
  }

  /** Asked anew after a pull, during which an unused network may have been pruned. */
  async #withNetwork(abortSignal: AbortSignal): Promise<Specification> {
    const specification = this.#specification;
    if (choosesNetwork(specification)) return specification;
    const wanted = { name: SANDBOX_NETWORK, runtime: specification.HostConfig?.Runtime };
    const NetworkMode = await isolatingNetwork(this.#daemon, wanted, abortSignal);
    return { ...specification, HostConfig: { ...specification.HostConfig, NetworkMode } };
  }

  /** By label, since a name from `createOptions` may be that of somebody else's container. */
  async #search(): Promise<string | undefined> {
    const filters = { label: [this.#label()] };
    const api = this.#daemon.api(AbortSignal.timeout(REQUEST_LIMIT_MS));
    for (const deadline = performance.now() + SEARCH_MS; performance.now() < deadline; await sleep(SEARCH_PAUSE_MS)) {
      const [found] = await api.listContainers({ all: true, filters });
      if (found) return found.Id;
    }
    return undefined;
  }
}
