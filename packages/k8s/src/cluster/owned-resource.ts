import { setTimeout as delay } from "node:timers/promises";
import { EnvError } from "@execenv/core";
import { errorCode, settledWithin, throwIfAborted, untilAborted } from "@execenv/core/adapter";
import type { KubernetesObject } from "@kubernetes/client-node";
import type { Api } from "./api.ts";
import { statusCodeOf } from "./error-response.ts";

const CREATE_WAIT_MS = 3000;
const REMOVAL_TIMEOUT_MS = 4000;
const RETRY_MS = 500;
const NOT_CONNECTED_CODES = ["ECONNREFUSED", "ENOTFOUND", "EAI_AGAIN", "EHOSTUNREACH", "ENETUNREACH"];

/** A Kubernetes object with a unique name, which the env creates. `remove` cleans up even after a failed `create`. */
export class OwnedResource<T extends KubernetesObject> {
  readonly path: string;
  /** The object's name in messages, such as "pod a/b". */
  readonly subject: string;
  readonly #api: Api;
  readonly #collection: string;
  readonly #cancelCreate: AbortController = new AbortController();
  #createRequest: Promise<unknown> = Promise.resolve();
  #state: "absent" | "unknown" | "created" = "absent";
  #uid: string | undefined;

  constructor(api: Api, collection: string, name: string, subject: string) {
    this.#api = api;
    this.#collection = collection;
    this.path = `${collection}/${name}`;
    this.subject = subject;
  }

  /** Aborting stops the wait but not the request, because `remove` needs the response to know if the object exists. */
  async create(body: object, abortSignal: AbortSignal): Promise<T> {
    throwIfAborted(abortSignal);
    const response = this.#post(body);
    this.#createRequest = response;
    return untilAborted(response, abortSignal);
  }

  async remove(): Promise<void> {
    await settledWithin(this.#createRequest, CREATE_WAIT_MS);
    this.#cancelCreate.abort();
    if (this.#state === "absent") return;
    const deadline = performance.now() + REMOVAL_TIMEOUT_MS;
    const request = { action: `delete ${this.subject}`, path: this.path };
    for (let attempt = 1; ; attempt++) {
      const isLast = (): boolean => attempt === 3 || performance.now() + 2 * RETRY_MS > deadline;
      try {
        const timeoutMs = Math.ceil(deadline - performance.now());
        const found = await this.#api.remove({ ...request, timeoutMs }, this.#uid);
        // If the create request got no response, the object may still appear, so try again after "not found".
        if (found || isLast() || this.#state === "created") return;
      } catch (error) {
        if (isLast() || !(error as EnvError).retryable) throw error;
      }
      await delay(RETRY_MS);
    }
  }

  async #post(body: object): Promise<T> {
    const action = `create ${this.subject}`;
    const abortSignal = this.#cancelCreate.signal;
    this.#state = "unknown";
    // Without Strict, the cluster silently drops a misspelt field.
    const path = `${this.#collection}?fieldValidation=Strict`;
    try {
      const created = await this.#api.call<T>({ action, path, method: "POST", body, abortSignal });
      this.#state = "created";
      this.#uid = created.metadata?.uid;
      return created;
    } catch (error) {
      if (hadNoEffect(error)) this.#state = "absent";
      throw error;
    }
  }
}

function hadNoEffect(error: unknown): boolean {
  if (!(error instanceof EnvError)) return false;
  const statusCode = statusCodeOf(error);
  if (statusCode !== undefined) return statusCode < 500;
  if (error.code === "auth_failed" || error.reason === "kubeconfig") return true;
  return NOT_CONNECTED_CODES.includes(errorCode(error.cause));
}
