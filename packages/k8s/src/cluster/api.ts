import { type Agent, IncomingMessage } from "node:http";
import { EnvError } from "@execenv/core";
import { abortedError, errorCode, onAbort, settledWithin, untilAborted } from "@execenv/core/adapter";
import { httpModuleFor, parseJsonObject, readBody, sendRequest, temporaryFailure } from "@execenv/core/internal";
import { notKubernetes, unreachable } from "../errors.ts";
import { type Credentials, loadCredentials } from "./credentials.ts";
import { isNotFound, readErrorResponse, statusCodeOf } from "./error-response.ts";
import type { ClusterAccess } from "./kubeconfig.ts";

const CREDENTIALS_MAX_AGE_MS = 5 * 60_000;
const MAX_IDLE_SOCKET_MS = 5000;
const DEFAULT_TIMEOUT_MS = 30_000;
/** Large enough for one page of a pod listing. */
const MAX_BODY_BYTES = 32 * 1024 * 1024;

export interface Request {
  /** What the request does, for error messages. It follows "Could not". */
  action: string;
  path: string;
  abortSignal?: AbortSignal | undefined;
  timeoutMs?: number;
  method?: "POST" | "PATCH" | "DELETE";
  body?: object;
}

/** Sends a request once. If the status is not a success, it rejects with the response. */
type Sender<T> = (url: string, credentials: Credentials, signal: AbortSignal) => Promise<T>;

/** A client of one API server. It reuses connections, whereas the SDK's clients open a new one for each request. */
export class Api {
  /** The server's URL, without any user name or password. */
  readonly server: string;
  readonly #access: ClusterAccess;
  readonly #agent: Agent;
  readonly #closing: AbortController = new AbortController();
  #credentials: { loading: Promise<Credentials>; expires: number } | undefined;

  constructor(access: ClusterAccess, keepAliveMs: number) {
    const { origin, pathname } = access.server;
    this.server = origin + pathname.replace(/\/$/, "");
    this.#access = access;
    // Close idle sockets sooner than the heartbeat detects a stall, so that a retry never reuses a stalled socket.
    const timeout = Math.min(keepAliveMs, MAX_IDLE_SOCKET_MS);
    this.#agent = new (httpModuleFor(origin).Agent)({ keepAlive: true, noDelay: true, timeout });
  }

  /** Loads the credentials before the first request, so that a slow plugin does not use up that request's timeout. */
  async authorize(abortSignal: AbortSignal): Promise<void> {
    await untilAborted(this.#currentCredentials(), abortSignal);
  }

  call<T>(request: Request): Promise<T> {
    return this.send(request, async (url, credentials, signal) => {
      const body = await readBody(await sendJson(request, url, credentials, signal), MAX_BODY_BYTES);
      const parsed = body && parseJsonObject(body.toString());
      if (!parsed) throw notKubernetes(this.server);
      return parsed as T;
    });
  }

  /** Like `call`, but resolves to `undefined` if the object is not found. */
  find<T>(request: Request): Promise<T | undefined> {
    return this.call<T>(request).catch((error: unknown) => (isNotFound(error) ? undefined : Promise.reject(error)));
  }

  /** Deletes the object only if it has this uid. Returns false if it is gone, or another object now has its name. */
  async remove(request: Request, uid: string | undefined): Promise<boolean> {
    try {
      await this.call({ ...request, method: "DELETE", body: { preconditions: { uid } } });
      return true;
    } catch (error) {
      if (isNotFound(error) || statusCodeOf(error) === 409) return false;
      throw error;
    }
  }

  /** Resolves as soon as the response's headers arrive. The caller must destroy the response. */
  stream(request: Request): Promise<IncomingMessage> {
    return this.send(request, (url, credentials, signal) => sendJson(request, url, credentials, signal));
  }

  /** Runs `sender` with credentials and a timeout, and converts every failure to an `EnvError`. */
  async send<T>(request: Request, sender: Sender<T>): Promise<T> {
    const { action, abortSignal, timeoutMs = DEFAULT_TIMEOUT_MS } = request;
    const attempt = new AbortController();
    const cancels = [abortSignal, this.#closing.signal].map((signal) => onAbort(signal, () => attempt.abort()));
    const sending = this.#sendAuthorized(request, sender, attempt.signal);
    const inTime = await settledWithin(sending, timeoutMs);
    for (const cancel of cancels) cancel();
    if (attempt.signal.aborted) throw abortedError(abortSignal);
    if (inTime) return sending;
    attempt.abort();
    const message = `Could not ${action}: the cluster at ${this.server} did not answer within ${timeoutMs} ms.`;
    throw temporaryFailure("timeout", message);
  }

  close(): void {
    this.#closing.abort();
    this.#agent.destroy();
  }

  async #sendAuthorized<T>({ action, path, method }: Request, sender: Sender<T>, signal: AbortSignal): Promise<T> {
    for (let isFirst = true; ; isFirst = false) {
      const loading = this.#currentCredentials();
      const credentials = await untilAborted(loading, signal);
      try {
        signal.throwIfAborted();
        return await sender(this.server + path, { agent: this.#agent, ...credentials }, signal);
      } catch (thrown) {
        if (thrown instanceof EnvError) throw thrown;
        if (!(thrown instanceof IncomingMessage)) {
          // The server may close an idle socket just as it is reused. Retry once, unless a POST may have arrived.
          if (isFirst && method !== "POST" && ["ECONNRESET", "EPIPE"].includes(errorCode(thrown))) continue;
          throw unreachable(this.server, thrown);
        }
        const token = String(credentials.headers.Authorization ?? "").replace(/^Bearer /, "");
        const refusal = await readErrorResponse(thrown, action, token);
        if (thrown.statusCode !== 401 || !isFirst) throw refusal;
        this.#discardCredentials(loading);
      }
    }
  }

  #currentCredentials(): Promise<Credentials> {
    if (this.#credentials && Date.now() < this.#credentials.expires) return this.#credentials.loading;
    const loading = loadCredentials(this.#access, this.#closing.signal);
    loading.catch(() => this.#discardCredentials(loading));
    this.#credentials = { loading, expires: Date.now() + CREDENTIALS_MAX_AGE_MS };
    return loading;
  }

  #discardCredentials(loading: Promise<Credentials>): void {
    if (this.#credentials?.loading === loading) this.#credentials = undefined;
  }
}

async function sendJson(
  { method, body }: Request,
  url: string,
  credentials: Credentials,
  signal: AbortSignal,
): Promise<IncomingMessage> {
  const content = body && JSON.stringify(body);
  const headers = {
    ...credentials.headers,
    Accept: "application/json",
    ...(content && {
      "Content-Type": method === "PATCH" ? "application/merge-patch+json" : "application/json",
      "Content-Length": Buffer.byteLength(content),
    }),
  };
  const response = await sendRequest(url, { ...credentials, method, headers, body: content, abortSignal: signal });
  return (response.statusCode ?? 0) < 300 ? response : Promise.reject(response);
}
