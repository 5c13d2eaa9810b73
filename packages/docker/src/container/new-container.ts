import { setTimeout as sleep } from "node:timers/promises";
import { failure, show, throwIfAborted } from "@execenv/core/adapter";
import type { LeaseTerms, ProvisionContext } from "@execenv/posix";
import { SANDBOX_LABEL, shellFailure } from "@execenv/posix/sandbox";
import { type Daemon, REQUEST_TIMEOUT_MS } from "../daemon/daemon.ts";
import { HttpError, hasStatus, isFromDaemon, requestFailure } from "../errors.ts";
import { imageNotFound, pullImage } from "../image/pull.ts";
import type { DockerOptions } from "../options.ts";
import { Container, inspect } from "./container.ts";
import { buildCreateRequest, type CreateRequest, specifiesNetwork } from "./create-request.ts";
import { ensureIsolatedNetwork, SANDBOX_NETWORK } from "./network.ts";
import { removeContainer } from "./removal.ts";

/** How long to poll for a container whose create request got no response. The daemon may still be creating it. */
const SEARCH_MS = 2000;
const SEARCH_INTERVAL_MS = 100;

/** A container that the env creates. `remove` deletes it even if `start` failed or was aborted. */
export class NewContainer {
  readonly #daemon: Daemon;
  readonly #image: string;
  readonly #options: DockerOptions;
  readonly #createRequest: CreateRequest;
  #id: string | undefined;
  #createOutcomeUnknown: boolean = false;

  constructor(daemon: Daemon, image: string, options: DockerOptions, lease: LeaseTerms) {
    this.#daemon = daemon;
    this.#image = image;
    this.#options = options;
    this.#createRequest = buildCreateRequest(image, options, lease);
  }

  async start(context: ProvisionContext): Promise<Container> {
    const { abortSignal } = context;
    const id = await this.#pullAndCreate(context);
    try {
      await this.#daemon.api(abortSignal).getContainer(id).start();
    } catch (thrown) {
      if (hasStatus(thrown, 404) && /network/.test(thrown.message) && !specifiesNetwork(this.#createRequest)) {
        const message = `The network ${show(SANDBOX_NETWORK)} was removed as the container started. Try again.`;
        throw failure("connect_failed", message, { reason: "removed" });
      }
      const noShell = thrown instanceof HttpError ? shellFailure(this.#image, thrown.message) : undefined;
      throw noShell ?? requestFailure(`start a container of ${show(this.#image)}`, thrown);
    }
    const info = await inspect(this.#daemon, id, abortSignal);
    if (info) return new Container(this.#daemon, info);
    throw failure("connect_failed", "The container was removed as it started.", { reason: "removed" });
  }

  remove(): Promise<void> {
    const find = async (): Promise<string | undefined> =>
      this.#createOutcomeUnknown ? this.#findByLabel() : undefined;
    const { name } = this.#createRequest;
    return removeContainer(this.#daemon, this.#options, { name, id: this.#id, label: this.#label(), find });
  }

  #label(): string {
    return `${SANDBOX_LABEL}=${this.#createRequest.Labels[SANDBOX_LABEL]}`;
  }

  async #pullAndCreate(context: ProvisionContext): Promise<string> {
    const { pull = "missing" } = this.#options;
    let id = pull === "always" ? undefined : await this.#create(context.abortSignal);
    if (id) return id;
    if (pull === "never") throw imageNotFound(this.#image, 'Pull or build it, or leave out pull: "never".');
    await context.takeTime(pullImage(this.#daemon, this.#image, this.#options, context));
    id = await this.#create(context.abortSignal);
    if (id) return id;
    const message = `The pull of ${show(this.#image)} ended, but the daemon does not have the image.`;
    throw failure("connect_failed", message, { reason: "pull_failed" });
  }

  /**
   * Resolves to the container's id, or to `undefined` if the image is missing. The request is not abortable, because
   * the daemon would create the container anyway and its id is needed to remove it.
   */
  async #create(abortSignal: AbortSignal): Promise<string | undefined> {
    const { name, platform, ...body } = await this.#withNetwork(abortSignal);
    throwIfAborted(abortSignal);
    const request = { _query: { name, platform }, _body: body };
    const api = this.#daemon.api(AbortSignal.timeout(REQUEST_TIMEOUT_MS));
    try {
      this.#id = (await api.createContainer(request as object)).id;
      return this.#id;
    } catch (thrown) {
      this.#createOutcomeUnknown = !isFromDaemon(thrown);
      if (hasStatus(thrown, 404) && /image/i.test(thrown.message)) return undefined;
      throw requestFailure(`create a container of ${show(this.#image)}`, thrown);
    }
  }

  /** Adds the sandbox network to the request. It runs again after a pull, since the network may be pruned. */
  async #withNetwork(abortSignal: AbortSignal): Promise<CreateRequest> {
    const createRequest = this.#createRequest;
    if (specifiesNetwork(createRequest)) return createRequest;
    const wanted = { name: SANDBOX_NETWORK, runtime: createRequest.HostConfig?.Runtime };
    const NetworkMode = await ensureIsolatedNetwork(this.#daemon, wanted, abortSignal);
    return { ...createRequest, HostConfig: { ...createRequest.HostConfig, NetworkMode } };
  }

  /** Searches by label, because a name from `createOptions` may belong to somebody else's container. */
  async #findByLabel(): Promise<string | undefined> {
    const filters = { label: [this.#label()] };
    const api = this.#daemon.api(AbortSignal.timeout(REQUEST_TIMEOUT_MS));
    const deadline = performance.now() + SEARCH_MS;
    while (performance.now() < deadline) {
      const [found] = await api.listContainers({ all: true, filters });
      if (found) return found.Id;
      await sleep(SEARCH_INTERVAL_MS);
    }
    return undefined;
  }
}
