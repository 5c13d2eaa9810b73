import type { IncomingHttpHeaders } from "node:http";
import type { Duplex } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import type { EnvError } from "@execenv/core";
import { abortedError, failure, MAX_TIMER_MS, settledWithin, throwIfAborted } from "@execenv/core/adapter";
import { permanentFailure, sendRequest } from "@execenv/core/internal";
import Docker from "dockerode";
import { HttpError, requestFailure, undefinedIfNotFound, unreachable } from "../errors.ts";
import { ConnectionPool, ProbeConnectionPool } from "./connection-pool.ts";
import type { Endpoint } from "./discovery.ts";
import { createModem, type Request, type Response, readText } from "./modem.ts";

/** The supported minor versions of the Engine API: from Docker 19.03 to the newest whose changes were reviewed. */
const OLDEST_API = 40;
const NEWEST_API = 56;
export const DEFAULT_KEEP_ALIVE_MS = 15_000;
/** The timeout of requests that must not be aborted by the caller's signal. */
export const REQUEST_TIMEOUT_MS: number = 120_000;
const MISSED_PROBES = 3;
const PROBE_INTERVAL_MS = 250;

/** A client of one daemon. Requests are stateless, so after a lost connection the next request just opens a new one. */
export class Daemon {
  readonly url: string;
  /** The minor version of the API that `negotiateVersion` chose. */
  apiVersion: number = 0;
  /** Podman's major version, if `negotiateVersion` found that the daemon is Podman. */
  podmanVersion: number | undefined;
  /** The address and where it came from, for error messages. */
  readonly #name: string;
  readonly #endpoint: Endpoint;
  readonly #keepAliveMs: number;
  readonly #connections: ConnectionPool;
  /** Probes keep one long-lived connection, so a fault that breaks only existing connections fails a probe too. */
  readonly #probes: ConnectionPool;
  readonly #closing: AbortController = new AbortController();

  constructor(endpoint: Endpoint, keepAliveMs: number = DEFAULT_KEEP_ALIVE_MS) {
    this.url = endpoint.address.url;
    this.#name = `${this.url} (${endpoint.origin})`;
    this.#endpoint = endpoint;
    this.#keepAliveMs = Math.min(keepAliveMs, MAX_TIMER_MS);
    this.#connections = new ConnectionPool(endpoint, this.#keepAliveMs);
    this.#probes = new ProbeConnectionPool(endpoint, this.#keepAliveMs);
  }

  /** Chooses the API version, and starts the periodic probes of the daemon. */
  async negotiateVersion(abortSignal: AbortSignal | undefined): Promise<void> {
    const headers = await this.#ping(abortSignal).catch((thrown: unknown) => {
      throw requestFailure(`be reached at ${this.#name}`, thrown);
    });
    const offered = Number(/^1\.(\d+)$/.exec(String(headers["api-version"]))?.[1]);
    if (Number.isNaN(offered))
      throw permanentFailure("no_daemon", `The server at ${this.#name} is not a Docker daemon.`);
    if (offered < OLDEST_API || headers.ostype === "windows") {
      const message = `The daemon at ${this.#name} must be Docker 19.03 or later, with Linux containers.`;
      throw failure("not_supported", message);
    }
    this.apiVersion = Math.min(offered, NEWEST_API);
    this.podmanVersion = Number.parseInt(String(headers["libpod-api-version"]), 10) || undefined;
    // Over ssh, ServerAliveInterval does the probing, and our own probe would cost an extra login.
    if (this.#endpoint.address.protocol !== "ssh") this.#monitor().catch(() => {});
  }

  /** A dockerode client that rejects with `HttpError` or `EnvError`. Aborting does not close a started exec. */
  api(abortSignal?: AbortSignal): Docker {
    const modem = createModem(
      (request) => this.#send({ ...request, path: `/v1.${this.apiVersion}${request.path}` }, abortSignal),
      (cause) => this.connectionError(cause, abortSignal),
    );
    return new Docker({ modem } as Docker.DockerOptions);
  }

  /** Sends a request, and converts an error response to an `EnvError`. `action` follows "Docker could not". */
  call<T>(action: string, abortSignal: AbortSignal | undefined, send: (api: Docker) => Promise<T>): Promise<T> {
    return send(this.api(abortSignal)).catch((thrown: unknown) => Promise.reject(requestFailure(action, thrown)));
  }

  /** Like `call`, but resolves to `undefined` if the object is not found. */
  find<T>(action: string, signal: AbortSignal | undefined, send: (api: Docker) => Promise<T>): Promise<T | undefined> {
    return this.call(action, signal, (api) => send(api).catch(undefinedIfNotFound));
  }

  connectionError(cause: unknown, abortSignal?: AbortSignal): EnvError {
    if (!abortSignal?.aborted) return unreachable(this.#name, cause);
    const hasTimedOut = (abortSignal.reason as Error | undefined)?.name === "TimeoutError";
    return hasTimedOut ? this.#timeoutError("in time.") : abortedError(abortSignal);
  }

  /**
   * Waits for `work` without a time limit, but rejects if the daemon does not answer a ping within `limitMs`. Over ssh
   * there are no pings, because the login alone can take longer than that.
   */
  async awaitWhileResponsive<T>(work: Promise<T>, limitMs: number): Promise<T> {
    if (this.#endpoint.address.protocol === "ssh") return work;
    while (!(await settledWithin(work, PROBE_INTERVAL_MS))) {
      if (!(await settledWithin(Promise.race([work, this.#ping()]), limitMs)))
        throw this.#timeoutError(`for ${limitMs} ms`);
    }
    return work;
  }

  close(): void {
    this.#closing.abort();
    this.#connections.destroyConnections();
    this.#probes.destroyConnections();
  }

  /** `/_ping` has the API version in its headers. `/version` is slower, since the daemon runs programs for it. */
  async #ping(abortSignal?: AbortSignal, agent?: ConnectionPool): Promise<IncomingHttpHeaders> {
    const { message } = await this.#send({ method: "GET", path: "/_ping" }, abortSignal, agent);
    const text = await readText(message).catch((cause: unknown) =>
      Promise.reject(this.connectionError(cause, abortSignal)),
    );
    const { statusCode = 0, headers } = message;
    if (statusCode === 400 && /HTTPS/.test(text)) {
      const advice = "Set DOCKER_TLS_VERIFY=1 and DOCKER_CERT_PATH, or use a context.";
      throw failure("auth_failed", `The daemon at ${this.#name} wants TLS. ${advice}`, { reason: "tls" });
    }
    if (statusCode === 200 || statusCode === 404) return headers;
    throw new HttpError(statusCode, `HTTP ${statusCode} ${text.trim().slice(0, 300)}`);
  }

  /**
   * Pings the daemon periodically, and destroys the connections if it stops answering. A connection can go silent
   * without closing, for example after the machine has slept or behind a proxy.
   */
  async #monitor(): Promise<never> {
    const limitMs = MISSED_PROBES * this.#keepAliveMs;
    const pause = (ms: number): Promise<void> => sleep(ms, undefined, { signal: this.#closing.signal, ref: false });
    for (;;) {
      const sentAt = performance.now();
      const response = this.#ping(undefined, this.#probes);
      // This long wait does not keep Node running. The 1 ms wait below lets a response that has arrived be read first.
      await Promise.race([Promise.allSettled([response]), pause(Math.min(limitMs, MAX_TIMER_MS))]);
      if (await settledWithin(response, 1)) {
        await pause(this.#keepAliveMs);
      } else {
        this.#probes.destroyConnections();
        this.#connections.destroyConnections(this.#timeoutError(`for ${limitMs} ms`), sentAt);
      }
    }
  }

  #timeoutError(howLong: string): EnvError {
    const message = `The Docker daemon at ${this.#name} did not answer ${howLong}`;
    return failure("connect_failed", message, { reason: "timeout" });
  }

  async #send(request: Request, abortSignal: AbortSignal | undefined, agent = this.#connections): Promise<Response> {
    const { address } = this.#endpoint;
    const { host, port, basePath } =
      address.protocol === "tcp" ? address : { host: "localhost", port: 80, basePath: "" };
    const options = { ...request, hostname: host, port, path: basePath + request.path, agent, abortSignal };
    let upgraded: Duplex | undefined;
    try {
      throwIfAborted(this.#closing.signal);
      // The URL only selects plain HTTP. The agent opens the connection, and adds TLS or ssh.
      const message = await sendRequest("http://localhost", { ...options, onUpgrade: (socket) => (upgraded = socket) });
      return { message, upgraded };
    } catch (cause) {
      throw this.connectionError(cause, abortSignal);
    }
  }
}
