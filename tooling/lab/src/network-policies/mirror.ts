import type { IncomingMessage } from "node:http";
import { createInterface } from "node:readline";
import { json } from "node:stream/consumers";
import { type HttpRequest, sendRequest, sleep } from "@execenv/core/internal";
import type { KubernetesObject } from "./objects.ts";

const RECONNECT_MS = 200;

/** A copy of one collection of the API server, which a watch keeps up to date. */
export class Mirror<T extends KubernetesObject> {
  readonly #url: string;
  readonly #options: HttpRequest;
  #byUid: Map<string, T> = new Map();

  constructor(url: string, options: HttpRequest) {
    this.#url = url;
    this.#options = options;
  }

  get items(): T[] {
    return [...this.#byUid.values()];
  }

  /** Runs for as long as the process does, and starts over when a watch ends or the API server restarts. */
  async follow(onChange: () => void, onError: (error: unknown) => void): Promise<never> {
    for (;;) {
      await this.#listAndWatch(onChange).catch(onError);
      await sleep(RECONNECT_MS);
    }
  }

  async #listAndWatch(onChange: () => void): Promise<void> {
    const list = (await json(await this.#get(""))) as { items: T[]; metadata: { resourceVersion: string } };
    this.#byUid = new Map(list.items.map((item) => [item.metadata.uid, item]));
    onChange();
    const input = await this.#get(`?watch=true&resourceVersion=${list.metadata.resourceVersion}`);
    for await (const line of createInterface({ input })) {
      const { type, object } = JSON.parse(line) as { type: string; object: T };
      if (type === "ERROR") return void input.destroy();
      if (type === "DELETED") this.#byUid.delete(object.metadata.uid);
      else this.#byUid.set(object.metadata.uid, object);
      onChange();
    }
  }

  async #get(query: string): Promise<IncomingMessage> {
    const response = await sendRequest(this.#url + query, this.#options);
    if (response.statusCode === 200) return response;
    response.destroy();
    throw new Error(`${this.#url} answered with HTTP ${response.statusCode}.`);
  }
}
