import { once } from "node:events";
import type { IncomingMessage } from "node:http";
import { get, type RequestOptions } from "node:https";
import { createInterface } from "node:readline";
import { json } from "node:stream/consumers";
import { setTimeout as delay } from "node:timers/promises";
import type { KubernetesObject } from "./objects.ts";

const RECONNECT_MS = 200;

/** A copy of one collection of the API server, which a watch keeps up to date. */
export class Mirror<T extends KubernetesObject> {
  readonly #server: RequestOptions;
  readonly #path: string;
  #byUid: Map<string, T> = new Map();

  constructor(server: RequestOptions, path: string) {
    this.#server = server;
    this.#path = path;
  }

  get items(): T[] {
    return [...this.#byUid.values()];
  }

  /** Runs for as long as the process does, and starts over when a watch ends or the API server restarts. */
  async follow(onChange: () => void, onError: (error: unknown) => void): Promise<never> {
    for (;;) {
      await this.#listAndWatch(onChange).catch(onError);
      await delay(RECONNECT_MS);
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
    const request = get({ ...this.#server, path: this.#path + query });
    // If the connection is cut later, the response reports the error too, so this one can be ignored.
    request.on("error", () => {});
    const [response] = (await once(request, "response")) as [IncomingMessage];
    if (response.statusCode === 200) return response;
    response.destroy();
    throw new Error(`${this.#path} answered with HTTP ${response.statusCode}.`);
  }
}
