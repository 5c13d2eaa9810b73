import http, { type IncomingMessage } from "node:http";
import https from "node:https";
import { EnvError } from "@execenv/core";
import { abortedError, errorCode, onAbort, settledWithin, untilAborted } from "@execenv/core/adapter";
import { temporaryFailure } from "@execenv/core/internal";
import { notKubernetes, unreachable } from "../errors.ts";
import { parseObject } from "./answers.ts";
import { type Credentials, loadCredentials } from "./credentials.ts";
import type { Access } from "./kubeconfig.ts";
import { isAbsence, readRefusal, statusCodeOf } from "./refusal.ts";

const CREDENTIALS_MAX_AGE_MS = 5 * 60_000;
const MAX_IDLE_SOCKET_MS = 5000;
const DEFAULT_LIMIT_MS = 30_000;
/** Room for a page of large pods. */
const MAX_ANSWER_LENGTH = 32 * 1024 * 1024;

export interface Request {
  /** Completes "Could not …". */
  action: string;
  path: string;
  abortSignal?: AbortSignal | undefined;
  limitMs?: number;
  method?: "POST" | "PATCH" | "DELETE";
  body?: object;
}

/** Sends a request once. It rejects with the response if that is no success. */
type Sender<T> = (url: string, credentials: Credentials, signal: AbortSignal) => Promise<T>;

/** The way to one API server. It keeps connections open, where the SDK's clients make one for each request. */
export class Api {
  /** Without a user or password. */
  readonly server: string;
  readonly #access: Access;
  readonly #agent: http.Agent;
  readonly #closing: AbortController = new AbortController();
  #credentials: { loading: Promise<Credentials>; expires: number } | undefined;

  constructor(access: Access, keepAliveMs: number) {
    const { origin, pathname, protocol } = access.server;
    this.server = origin + pathname.replace(/\/$/, "");
    this.#access = access;
    // No socket rests for so long that what stalled a channel could have stalled it unnoticed.
    const timeout = Math.min(keepAliveMs, MAX_IDLE_SOCKET_MS);
    this.#agent = new (protocol === "http:" ? http : https).Agent({ keepAlive: true, noDelay: true, timeout });
  }

  /** Waits for the credentials, which a plugin may be slow to give. */
  async authorize(abortSignal: AbortSignal): Promise<void> {
    await untilAborted(this.#currentCredentials(), abortSignal);
  }

  call<T>(request: Request): Promise<T> {
    return this.send(request, async (...to) => {
      let body = "";
      for await (const text of (await exchange(request, ...to)).setEncoding("utf8")) {
        body += text as string;
        if (body.length > MAX_ANSWER_LENGTH) throw notKubernetes(this.server);
      }
      const answer = parseObject(body);
      if (!answer) throw notKubernetes(this.server);
      return answer as T;
    });
  }

  /** `undefined` if the cluster says that there is no such object. */
  find<T>(request: Request): Promise<T | undefined> {
    return this.call<T>(request).catch((error: unknown) => (isAbsence(error) ? undefined : Promise.reject(error)));
  }

  /** Deletes the object with this uid. False if it is gone, or its name is another's by now. */
  async remove(request: Request, uid: string | undefined): Promise<boolean> {
    try {
      await this.call({ ...request, method: "DELETE", body: { preconditions: { uid } } });
      return true;
    } catch (error) {
      if (isAbsence(error) || statusCodeOf(error) === 409) return false;
      throw error;
    }
  }

  /** Gives the response as it begins. The caller must destroy it. */
  stream(request: Request): Promise<IncomingMessage> {
    return this.send(request, (...to) => exchange(request, ...to));
  }

  /** Runs `sender` with credentials and a time limit, and turns each way in which it can fail into our error. */
  async send<T>(request: Request, sender: Sender<T>): Promise<T> {
    const { action, abortSignal, limitMs = DEFAULT_LIMIT_MS } = request;
    const attempt = new AbortController();
    const cancels = [abortSignal, this.#closing.signal].map((signal) => onAbort(signal, () => attempt.abort()));
    const sending = this.#sendAuthorized(request, sender, attempt.signal);
    const inTime = await settledWithin(sending, limitMs);
    for (const cancel of cancels) cancel();
    if (attempt.signal.aborted) throw abortedError(abortSignal);
    if (inTime) return sending;
    attempt.abort();
    throw temporaryFailure(
      "timeout",
      `Could not ${action}: the cluster at ${this.server} did not answer within ${limitMs} ms.`,
    );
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
        if (!(thrown instanceof http.IncomingMessage)) {
          // The server may close a resting socket just as it is taken. A creation may have arrived all the same.
          if (isFirst && method !== "POST" && ["ECONNRESET", "EPIPE"].includes(errorCode(thrown))) continue;
          throw unreachable(this.server, thrown);
        }
        const refusal = await readRefusal(
          thrown,
          action,
          String(credentials.headers.Authorization ?? "").replace(/^Bearer /, ""),
        );
        if (thrown.statusCode !== 401 || !isFirst) throw refusal;
        this.#forget(loading);
      }
    }
  }

  #currentCredentials(): Promise<Credentials> {
    if (this.#credentials && Date.now() < this.#credentials.expires) return this.#credentials.loading;
    const loading = loadCredentials(this.#access, this.#closing.signal);
    loading.catch(() => this.#forget(loading));
    this.#credentials = { loading, expires: Date.now() + CREDENTIALS_MAX_AGE_MS };
    return loading;
  }

  #forget(loading: Promise<Credentials>): void {
    if (this.#credentials?.loading === loading) this.#credentials = undefined;
  }
}

function ignore(): void {}

function exchange(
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
  return new Promise((resolve, reject) => {
    (url.startsWith("http:") ? http : https)
      .request(url, { ...credentials, method, headers, signal })
      // After an abort just as an answer ends, Node raises the error on a socket from which it has taken its listener.
      .on("socket", (socket) => socket.off("error", ignore).on("error", ignore))
      .on("response", (response) => ((response.statusCode ?? 0) < 300 ? resolve(response) : reject(response)))
      .on("error", reject)
      .end(content);
  });
}
