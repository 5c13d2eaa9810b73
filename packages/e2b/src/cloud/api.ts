import { onAbort } from "@execenv/core/adapter";
import { ApiClient, ConnectionConfig, type components } from "e2b";
import type { Access } from "../access.ts";
import { Refusal, statusOf } from "../errors.ts";

export type Sandbox = components["schemas"]["Sandbox"];
export type SandboxDetail = components["schemas"]["SandboxDetail"];
export type ListedSandbox = components["schemas"]["ListedSandbox"];
export type Specification = components["schemas"]["NewSandboxV2"];

/** What ends a request that gets no answer. */
export type Limit = { abortSignal?: AbortSignal; timeoutMs?: number };

const MAX_ANSWER_BYTES = 16 * 1024 * 1024;

type Init = { signal: AbortSignal; redirect: "manual" };
type Answer<Data> = { data?: Data; error?: unknown; response: Response };

/** E2B's API, through the SDK's typed client. Each call is one request, and rejects with a `Refusal` if it is refused. */
export class Api {
  readonly url: string;
  readonly #apiKey: string;
  readonly #config: ConnectionConfig;
  readonly #client: ApiClient["api"];
  #clockAheadMs: number = 0;

  constructor(access: Access) {
    const { sandboxUrl, ...rest } = access;
    // The SDK's retries would send a creation again after a 502. With HTTP/2, a dead connection would be used again.
    const config = new ConnectionConfig({ ...rest, debug: false, retries: 0, httpVersion: "1.1" });
    // Its own look at the variable is not checked.
    this.#config = Object.assign(config, { sandboxUrl });
    this.#client = new ApiClient(config).api;
    this.#client.use({ onResponse: ({ response }) => bounded(response) });
    this.#apiKey = access.apiKey;
    this.url = access.apiUrl;
  }

  /** The time by E2B's clock, in which deadlines are given. */
  now(): number {
    return Date.now() + this.#clockAheadMs;
  }

  /** Where the sandbox's agent is reached, and the headers that lead to it and let us in. */
  routeTo({ sandboxID, domain, envdAccessToken }: Sandbox): { url: string; headers: Record<string, string> } {
    const { envdPort } = ConnectionConfig;
    return {
      url: this.#config.getSandboxUrl(sandboxID, { sandboxDomain: domain || this.#config.domain, envdPort }),
      headers: {
        ...this.#config.headers,
        "E2b-Sandbox-Id": sandboxID,
        "E2b-Sandbox-Port": String(envdPort),
        ...(envdAccessToken && { "X-Access-Token": envdAccessToken }),
      },
    };
  }

  async create(body: Specification, limit: Limit): Promise<Sandbox> {
    return asSandbox(await this.#ask(limit, (init) => this.#client.POST("/v2/sandboxes", { ...init, body })));
  }

  /** Resumes the sandbox if it is paused. Its deadline can only move back. */
  async connect(id: string, timeout: number, limit: Limit): Promise<Sandbox> {
    const request = { ...about(id), body: { timeout } };
    const path = "/v2/sandboxes/{sandboxID}/connect";
    return asSandbox(await this.#ask(limit, (init) => this.#client.POST(path, { ...init, ...request })));
  }

  /** Unlike the SDK's `setTimeout` it never shortens, and unlike `connect` it leaves a paused sandbox paused. Says if it runs. */
  async refresh(id: string, duration: number, limit: Limit): Promise<boolean> {
    const request = { ...about(id), body: { duration } };
    const path = "/sandboxes/{sandboxID}/refreshes";
    const renewal = this.#ask(limit, (init) => this.#client.POST(path, { ...init, ...request }));
    return (await unlessGone(renewal.then(() => true))) ?? false;
  }

  /** Keeps its memory, and so its processes. */
  async pause(id: string, limit: Limit): Promise<void> {
    const path = "/sandboxes/{sandboxID}/pause";
    await this.#ask(limit, (init) => this.#client.POST(path, { ...init, ...about(id), body: {} }));
  }

  /** Gives `undefined` if the sandbox is gone. */
  find(id: string, limit: Limit): Promise<SandboxDetail | undefined> {
    const path = "/sandboxes/{sandboxID}";
    return unlessGone(this.#ask(limit, (init) => this.#client.GET(path, { ...init, ...about(id) })).then(asSandbox));
  }

  async listWith(metadata: Readonly<Record<string, string>>, limit: Limit): Promise<ListedSandbox[]> {
    const listed: ListedSandbox[] = [];
    const tokens = new Set<string | null>();
    let nextToken = null as string | null;
    do {
      const query = { metadata: new URLSearchParams(metadata).toString(), ...(nextToken && { nextToken }) };
      const page = await this.#ask(limit, async (init) => {
        const answer = await this.#client.GET("/v2/sandboxes", { ...init, params: { query } });
        nextToken = answer.response.headers.get("X-Next-Token");
        return answer;
      });
      if (!Array.isArray(page ?? []) || tokens.has(nextToken)) throw notE2b();
      tokens.add(nextToken);
      listed.push(...(page ?? []));
    } while (nextToken);
    // These may be about to be killed, so the server's filter is not taken on trust.
    return listed.filter((sandbox) =>
      Object.entries(metadata).every(([name, value]) => sandbox.metadata?.[name] === value),
    );
  }

  async kill(id: string, limit: Limit): Promise<void> {
    const path = "/sandboxes/{sandboxID}";
    await unlessGone(this.#ask(limit, (init) => this.#client.DELETE(path, { ...init, ...about(id) })));
  }

  async #ask<Data>(limit: Limit, send: (init: Init) => Promise<Answer<Data>>): Promise<Data | undefined> {
    const { abortSignal, timeoutMs } = limit;
    const request = new AbortController();
    const cancel = onAbort(abortSignal, () => request.abort(new Error("the request was given up")));
    const timer = timeoutMs && setTimeout(() => request.abort(new Error(`silent for ${timeoutMs} ms`)), timeoutMs);
    try {
      // A redirect would take the key along, wherever it leads.
      const { data, error, response } = await send({ signal: request.signal, redirect: "manual" });
      // The header has whole seconds, rounded down.
      this.#clockAheadMs = Date.parse(response.headers.get("Date") ?? "") + 500 - Date.now() || 0;
      if (!response.ok) throw new Refusal(response.status, error, this.#apiKey, response.headers.get("Retry-After"));
      return data;
    } catch (error) {
      throw error instanceof SyntaxError ? notE2b() : error;
    } finally {
      cancel();
      clearTimeout(timer);
    }
  }
}

/** The SDK reads an answer to its end, however long that is. */
function bounded(response: Response): Response | undefined {
  let size = 0;
  const counter = new TransformStream<Uint8Array, Uint8Array>({
    transform: (chunk, output) =>
      (size += chunk.length) > MAX_ANSWER_BYTES ? output.error(notE2b()) : output.enqueue(chunk),
  });
  return response.body ? new Response(response.body.pipeThrough(counter), response) : undefined;
}

function about(sandboxID: string): { params: { path: { sandboxID: string } } } {
  return { params: { path: { sandboxID } } };
}

function asSandbox<Data extends Sandbox | SandboxDetail>(data: Data | undefined): Data {
  if (typeof data?.sandboxID !== "string" || typeof data.envdVersion !== "string") throw notE2b();
  return data;
}

function notE2b(): Error {
  return new Error("what answers there is not its API");
}

function unlessGone<Data>(answer: Promise<Data>): Promise<Data | undefined> {
  return answer.catch((error: unknown) => (statusOf(error) === 404 ? undefined : Promise.reject(error)));
}
