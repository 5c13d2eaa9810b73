import { setTimeout as delay } from "node:timers/promises";
import { EnvError } from "@execenv/core";
import { errorCode, settledWithin, throwIfAborted, untilAborted } from "@execenv/core/adapter";
import type { KubernetesObject } from "@kubernetes/client-node";
import type { Api } from "./api.ts";
import { statusCodeOf } from "./refusal.ts";

const ANSWER_PATIENCE_MS = 3000;
const REMOVAL_LIMIT_MS = 4000;
const RETRY_MS = 500;
const NEVER_SENT = ["ECONNREFUSED", "ENOTFOUND", "EAI_AGAIN", "EHOSTUNREACH", "ENETUNREACH"];

/** An object that we ask the cluster for, under a name that no other has. It can be removed at any point. */
export class Creation<T extends KubernetesObject> {
  readonly path: string;
  /** As in "pod a/b". */
  readonly subject: string;
  readonly #api: Api;
  readonly #collection: string;
  readonly #abandoning: AbortController = new AbortController();
  #answer: Promise<unknown> = Promise.resolve();
  #state: "absent" | "unknown" | "created" = "absent";
  #uid: string | undefined;

  constructor(api: Api, collection: string, name: string, subject: string) {
    this.#api = api;
    this.#collection = collection;
    this.path = `${collection}/${name}`;
    this.subject = subject;
  }

  /** An abort ends the wait and not the request, whose answer says whether there is something to remove. */
  async create(body: object, abortSignal: AbortSignal): Promise<T> {
    throwIfAborted(abortSignal);
    const answer = this.#post(body);
    this.#answer = answer;
    return untilAborted(answer, abortSignal);
  }

  async remove(): Promise<void> {
    await settledWithin(this.#answer, ANSWER_PATIENCE_MS);
    this.#abandoning.abort();
    if (this.#state === "absent") return;
    const deadline = performance.now() + REMOVAL_LIMIT_MS;
    const request = { action: `delete ${this.subject}`, path: this.path };
    for (let attempt = 1; ; attempt++) {
      const isLast = (): boolean => attempt === 3 || performance.now() + 2 * RETRY_MS > deadline;
      try {
        const found = await this.#api.remove(
          { ...request, limitMs: Math.ceil(deadline - performance.now()) },
          this.#uid,
        );
        // A creation that was never answered may yet arrive.
        if (found || isLast() || this.#state === "created") return;
      } catch (error) {
        if (isLast() || !(error as EnvError).retryable) throw error;
      }
      await delay(RETRY_MS);
    }
  }

  async #post(body: object): Promise<T> {
    const action = `create ${this.subject}`;
    const abortSignal = this.#abandoning.signal;
    this.#state = "unknown";
    // Without Strict, a misspelt field is dropped in silence.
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
  return error.code === "auth_failed" || error.reason === "kubeconfig" || NEVER_SENT.includes(errorCode(error.cause));
}
