import { STATUS_CODES } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { parseJson } from "@execenv/core/internal";
import { type Exchange, HttpError, header, sendJson } from "./http.ts";

/** The URL path at which a test reads the recorded requests and posts faults to inject. */
export const TAP_PATH = "/.lab/tap";

/** A request that a private stand-in has received. */
export interface E2bRequest {
  method: string;
  /** Without the query, such as `/v2/sandboxes` or `/process.Process/SendInput`. */
  path: string;
  query: Record<string, string>;
  headers: Record<string, string>;
  /** The JSON that was sent to the API. Requests to a sandbox have none. */
  body?: unknown;
}

/** A fault to inject, and the requests that get it. */
export type E2bFault = {
  method?: string;
  /** The whole path without the query, or a pattern to find in it. */
  path: string | RegExp;
  /** How many requests. The default is 1. */
  times?: number;
} & (
  | {
      /** The request is not carried out, and gets this status. */
      status: number;
      retryAfterSeconds?: number;
    }
  | {
      /** The request is carried out, and its connection is cut where the answer would start. */
      loseAnswer: true;
    }
  | {
      /** The request is carried out this much later, even if its client has given up by then. */
      delayMs: number;
    }
);

/** Records every request, and injects the faults that a test has posted. */
export class Tap {
  readonly #requests: E2bRequest[] = [];
  readonly #faults: (E2bFault & { times: number })[] = [];

  /** Serves a request for `TAP_PATH` and returns true. Records any other, and applies or throws its fault. */
  async intercept(exchange: Exchange): Promise<boolean> {
    if (exchange.url.pathname === TAP_PATH) {
      await this.#serve(exchange);
      return true;
    }
    const fault = this.#takeFault(await this.#record(exchange));
    if (fault === undefined) return false;
    if ("status" in fault) {
      const { status, retryAfterSeconds } = fault;
      const headers = retryAfterSeconds === undefined ? {} : { "retry-after": String(retryAfterSeconds) };
      throw new HttpError(status, STATUS_CODES[status] ?? "", headers);
    }
    if ("delayMs" in fault) await sleep(fault.delayMs);
    else exchange.response.writeHead = () => exchange.response.destroy();
    return false;
  }

  async #serve(exchange: Exchange): Promise<void> {
    if (exchange.request.method === "GET") return sendJson(exchange, 200, this.#requests);
    const fault = JSON.parse(String(await exchange.body())) as E2bFault;
    const path = typeof fault.path === "string" ? fault.path : new RegExp(fault.path.source, fault.path.flags);
    this.#faults.push({ times: 1, ...fault, path });
    sendJson(exchange, 204);
  }

  async #record(exchange: Exchange): Promise<E2bRequest> {
    const { request, url } = exchange;
    const recorded: E2bRequest = {
      method: request.method ?? "",
      path: url.pathname,
      query: Object.fromEntries(url.searchParams),
      headers: request.headers as Record<string, string>,
    };
    this.#requests.push(recorded);
    if (header(exchange, "e2b-sandbox-id") === undefined) recorded.body = parseJson(String(await exchange.body()));
    return recorded;
  }

  #takeFault(request: E2bRequest): E2bFault | undefined {
    const fault = this.#faults.find(({ times, method = request.method, path }) => {
      const pathMatches = typeof path === "string" ? path === request.path : request.path.search(path) >= 0;
      return times > 0 && method === request.method && pathMatches;
    });
    if (fault !== undefined) fault.times--;
    return fault;
  }
}
