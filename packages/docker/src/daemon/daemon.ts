import { request as httpRequest, type IncomingHttpHeaders } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import type { EnvError } from "@execenv/core";
import { abortedError, failure, MAX_TIMER_MS, onAbort, settledWithin, throwIfAborted } from "@execenv/core/adapter";
import { permanentFailure } from "@execenv/core/internal";
import Docker from "dockerode";
import { explain, Refusal, unreachable } from "../errors.ts";
import { Connections, ProbeConnections } from "./connections.ts";
import type { Endpoint } from "./discovery.ts";
import { createModem, type Request, type Response, readText } from "./modem.ts";

/** Minor versions of the Engine API: that of Docker 19.03, and the newest whose changes are known. */
const OLDEST_API = 40;
const NEWEST_API = 56;
export const DEFAULT_KEEP_ALIVE_MS = 15_000;
const MISSED_PROBES = 3;
const PROBE_PAUSE_MS = 250;

/** One daemon's API. It has no state there, so after a lost connection the next request simply makes another. */
export class Daemon {
  readonly url: string;
  readonly #name: string;
  readonly #endpoint: Endpoint;
  readonly #keepAliveMs: number;
  readonly #connections: Connections;
  /** The one connection of the probes. It is as old as any other, so what strands those strands it too. */
  readonly #probes: Connections;
  readonly #closing: AbortController = new AbortController();
  #apiVersion: number = 0;
  #podmanVersion: number | undefined;

  constructor(endpoint: Endpoint, keepAliveMs: number = DEFAULT_KEEP_ALIVE_MS) {
    this.url = endpoint.address.url;
    this.#name = `${this.url} (${endpoint.origin})`;
    this.#endpoint = endpoint;
    this.#keepAliveMs = Math.min(keepAliveMs, MAX_TIMER_MS);
    this.#connections = new Connections(endpoint, this.#keepAliveMs);
    this.#probes = new ProbeConnections(endpoint, this.#keepAliveMs);
  }

  /** The minor version of the API that `greet` has agreed on. */
  get apiVersion(): number {
    return this.#apiVersion;
  }

  /** The major version of Podman, if `greet` has found that in Docker's place. */
  get podmanVersion(): number | undefined {
    return this.#podmanVersion;
  }

  /** Agrees on a version of the API, and from then on watches that the daemon answers. */
  async greet(abortSignal: AbortSignal | undefined): Promise<void> {
    const headers = await this.#ping(abortSignal).catch((thrown: unknown) => {
      throw explain(`be reached at ${this.#name}`, thrown);
    });
    const offered = Number(/^1\.(\d+)$/.exec(String(headers["api-version"]))?.[1]);
    if (Number.isNaN(offered))
      throw permanentFailure("no_daemon", `What listens at ${this.#name} is not a Docker daemon.`);
    if (offered < OLDEST_API || headers.ostype === "windows") {
      throw failure(
        "not_supported",
        `The daemon at ${this.#name} must be Docker 19.03 or later, with Linux containers.`,
      );
    }
    this.#apiVersion = Math.min(offered, NEWEST_API);
    this.#podmanVersion = Number.parseInt(String(headers["libpod-api-version"]), 10) || undefined;
    // ssh has probes of its own, which need no new login.
    if (this.#endpoint.address.protocol !== "ssh") this.#watch().catch(() => {});
  }

  /** A client whose requests reject with a `Refusal` or an `EnvError`. The signal does not end an exec's connection. */
  api(abortSignal?: AbortSignal): Docker {
    const modem = createModem(
      (request) => this.#send({ ...request, path: `/v1.${this.#apiVersion}${request.path}` }, abortSignal),
      (cause) => this.lost(cause, abortSignal),
    );
    return new Docker({ modem } as Docker.DockerOptions);
  }

  /** The error for a connection that failed or ended early. */
  lost(cause: unknown, abortSignal?: AbortSignal): EnvError {
    if (!abortSignal?.aborted) return unreachable(this.#name, cause);
    const hasTimedOut = (abortSignal.reason as Error | undefined)?.name === "TimeoutError";
    return hasTimedOut ? this.#silent("in time.") : abortedError(abortSignal);
  }

  /**
   * Waits for `work` however slow it is, but only while the daemon answers a probe within `limitMs`. Not so over ssh,
   * where a login can take longer than that before any request is sent.
   */
  async whileAnswering<T>(work: Promise<T>, limitMs: number): Promise<T> {
    if (this.#endpoint.address.protocol === "ssh") return work;
    while (!(await settledWithin(work, PROBE_PAUSE_MS))) {
      if (!(await settledWithin(Promise.race([work, this.#ping()]), limitMs))) throw this.#silent(`for ${limitMs} ms`);
    }
    return work;
  }

  close(): void {
    this.#closing.abort();
    this.#connections.cut();
    this.#probes.cut();
  }

  /** The version is in the headers. `/version` would have the daemon start several programs. */
  async #ping(abortSignal?: AbortSignal, agent?: Connections): Promise<IncomingHttpHeaders> {
    const { message } = await this.#send({ method: "GET", path: "/_ping" }, abortSignal, agent);
    const text = await readText(message).catch((cause: unknown) => Promise.reject(this.lost(cause, abortSignal)));
    const { statusCode = 0, headers } = message;
    if (statusCode === 400 && /HTTPS/.test(text)) {
      const advice = "Set DOCKER_TLS_VERIFY=1 and DOCKER_CERT_PATH, or use a context.";
      throw failure("auth_failed", `The daemon at ${this.#name} wants TLS. ${advice}`, { reason: "tls" });
    }
    if (statusCode === 200 || statusCode === 404) return headers;
    throw new Refusal(statusCode, `HTTP ${statusCode} ${text.trim().slice(0, 300)}`);
  }

  /** A link can fall silent and stay open, as after sleep or behind a proxy. Any other end shows by itself. */
  async #watch(): Promise<never> {
    const limitMs = MISSED_PROBES * this.#keepAliveMs;
    const pause = (ms: number): Promise<void> => sleep(ms, undefined, { signal: this.#closing.signal, ref: false });
    for (;;) {
      const asked = performance.now();
      const answer = this.#ping(undefined, this.#probes);
      // Only the last wait can keep the process alive, and it lets an answer that has come be read.
      await Promise.race([Promise.allSettled([answer]), pause(Math.min(limitMs, MAX_TIMER_MS))]);
      if (await settledWithin(answer, 1)) {
        await pause(this.#keepAliveMs);
      } else {
        this.#probes.cut();
        this.#connections.cut(this.#silent(`for ${limitMs} ms`), asked);
      }
    }
  }

  #silent(howLong: string): EnvError {
    const message = `The Docker daemon at ${this.#name} did not answer ${howLong}`;
    return failure("connect_failed", message, { reason: "timeout" });
  }

  #send(
    { method, path, headers, body }: Request,
    abortSignal: AbortSignal | undefined,
    agent: Connections = this.#connections,
  ): Promise<Response> {
    const { address } = this.#endpoint;
    const target = address.protocol === "tcp" ? address : { host: "localhost", port: 80, basePath: "" };
    return new Promise<Response>((resolve, reject) => {
      throwIfAborted(abortSignal);
      throwIfAborted(this.#closing.signal);
      const { host, port, basePath } = target;
      const request = httpRequest({ agent, host, port, method, path: basePath + path, headers });
      const cancel = onAbort(abortSignal, () => request.destroy(abortedError(abortSignal)));
      request.on("close", cancel).on("error", reject);
      request.on("response", (message) => resolve({ message }));
      request.on("upgrade", (message, upgraded, head) => {
        cancel();
        if (head.length > 0) upgraded.unshift(head);
        resolve({ message, upgraded });
      });
      request.end(body);
    }).catch((cause: unknown) => Promise.reject(this.lost(cause, abortSignal)));
  }
}
