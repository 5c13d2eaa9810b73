import { subtle } from "node:crypto";
import http, { type IncomingHttpHeaders, type IncomingMessage } from "node:http";
import https from "node:https";
import { setTimeout as sleep } from "node:timers/promises";
import { EnvError } from "@execenv/core";
import { abortedError, failure, onAbort, Timer, throwIfAborted, untilAborted } from "@execenv/core/adapter";
import { AwsV4Signer } from "aws4fetch";
import { MAX_RESPONSE_BYTES, type OptionalSignal } from "../store.ts";
import {
  connectionFailed,
  type ErrorResponse,
  invalidResponse,
  parseErrorResponse,
  requestRejected,
} from "./errors.ts";
import type { S3Credentials, S3Settings } from "./settings.ts";

const SILENCE_LIMIT_MS = 30_000;
const IDLE_SOCKET_MS = 4000;
const RETRY_WAITS_MS = [100, 500];
const PLAIN_TEXT = /^[!-~]+$/;

interface Request {
  method: "GET" | "PUT" | "POST" | "DELETE";
  /** Without one, the request is about the bucket. */
  key?: string;
  query?: Record<string, string>;
  headers?: Record<string, string>;
  body?: Uint8Array | string;
  /** Picks the refusals that are answers, such as that of a missing key. */
  expects?: (errorResponse: ErrorResponse) => boolean;
  abortSignal?: OptionalSignal;
}

export interface TextResponse {
  headers: IncomingHttpHeaders;
  text: string;
}

/** Signed requests to one bucket. It follows no redirect, and sends a request again after a failure that may pass. */
export class S3Client {
  readonly name: string;
  readonly #settings: S3Settings;
  readonly #protocol: typeof http | typeof https;
  readonly #agent: http.Agent;

  constructor(settings: S3Settings) {
    this.name = `s3://${settings.bucket}/${settings.prefix}`.slice(0, -1);
    this.#settings = settings;
    this.#protocol = settings.url.startsWith("http:") ? http : https;
    this.#agent = new this.#protocol.Agent({ keepAlive: true, noDelay: true, timeout: IDLE_SOCKET_MS });
  }

  /** For a small reply. Nothing stands for a errorResponse that was expected. */
  call(request: Request): Promise<TextResponse | undefined> {
    return this.#retrying(request, async () => {
      const response = await this.#send(request);
      if (!response) return undefined;
      const text = await this.#textOf(response, request);
      // The completion of an upload can fail after its status has been sent.
      if (request.method === "POST" && text.includes("<Error>"))
        return this.#refuse(request, parseErrorResponse(500, text));
      return { headers: response.headers, text };
    });
  }

  async stream(request: Request): Promise<AsyncIterable<Uint8Array> | undefined> {
    const response = await this.#retrying(request, () => this.#send(request));
    return response && this.#chunksOf(response, request);
  }

  close(): void {
    this.#agent.destroy();
  }

  async #retrying<T>({ abortSignal }: Request, attempt: () => Promise<T>): Promise<T> {
    for (const waitMs of RETRY_WAITS_MS) {
      try {
        return await attempt();
      } catch (thrown) {
        if (!(thrown instanceof EnvError && thrown.retryable)) throw thrown;
      }
      await untilAborted(sleep(waitMs), abortSignal);
    }
    return attempt();
  }

  async #send(request: Request): Promise<IncomingMessage | undefined> {
    const { method, body, abortSignal } = request;
    const { url, headers } = await this.#sign(request);
    throwIfAborted(abortSignal);
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      const outgoing = this.#protocol.request(url, { method, headers, agent: this.#agent }, (incoming) => {
        // From here on, silence may be the reader's.
        outgoing.setTimeout(0);
        resolve(incoming.on("error", () => {}));
      });
      const cancel = onAbort(abortSignal, () => outgoing.destroy());
      outgoing.setTimeout(SILENCE_LIMIT_MS, () => outgoing.destroy(new Error("silence")));
      outgoing.on("close", cancel).on("error", (thrown) => reject(this.#lost(request, thrown)));
      outgoing.end(body);
    });
    const { statusCode = 0 } = response;
    if (statusCode === 200 || statusCode === 204) return response;
    return this.#refuse(request, parseErrorResponse(statusCode, await this.#textOf(response, request)));
  }

  #refuse(request: Request, errorResponse: ErrorResponse): undefined {
    if (!request.expects?.(errorResponse)) throw requestRejected(this.name, actionOf(request), errorResponse);
  }

  /** The body's hash is signed, so the server refuses one that was damaged on its way. */
  async #sign({
    method,
    key,
    query,
    headers,
    body = "",
  }: Request): Promise<{ url: URL; headers: Record<string, string> }> {
    const { url, prefix, region } = this.#settings;
    const bytes = typeof body === "string" ? Buffer.from(body) : body;
    const hash = Buffer.from(await subtle.digest("SHA-256", bytes)).toString("hex");
    const search = Object.entries(query ?? {}).map(([name, value]) => `${name}=${encodeURIComponent(value)}`);
    const signed = await new AwsV4Signer({
      method,
      url: `${url}/${key === undefined ? "" : prefix + key}${search.length > 0 ? "?" : ""}${search.join("&")}`,
      headers: { ...headers, "x-amz-content-sha256": hash },
      service: "s3",
      region,
      ...(await this.#credentials()),
    }).sign();
    return { url: signed.url, headers: Object.fromEntries(signed.headers) };
  }

  async #credentials(): Promise<Omit<S3Credentials, "sessionToken"> & { sessionToken?: string }> {
    const denied = (problem: string): EnvError =>
      failure("store.denied", `The snapshot store ${this.name} ${problem}.`);
    const { credentials } = this.#settings;
    if (!credentials) {
      throw denied(
        'has no key. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or its "accessKeyId" and "secretAccessKey"',
      );
    }
    const found = await (async () => credentials())().catch((thrown: unknown) => {
      throw denied(`got no key: s3Credentials threw ${thrown instanceof Error ? thrown.name : "a value"}`);
    });
    const { accessKeyId, secretAccessKey, sessionToken } = Object(found) as S3Credentials;
    // The signer's own error would show the value.
    const parts = [accessKeyId, secretAccessKey, ...(sessionToken ? [sessionToken] : [])];
    if (!parts.every((part) => typeof part === "string" && PLAIN_TEXT.test(part))) {
      throw denied("has a key with a part that is missing, or that holds a space or a line break");
    }
    return { accessKeyId, secretAccessKey, ...(sessionToken && { sessionToken }) };
  }

  async #textOf(response: IncomingMessage, request: Request): Promise<string> {
    const parts: Uint8Array[] = [];
    let size = 0;
    for await (const part of this.#chunksOf(response, request)) {
      size += part.length;
      if (size > MAX_RESPONSE_BYTES) throw invalidResponse(this.name, "a reply is over 2 MiB");
      parts.push(part);
    }
    return Buffer.concat(parts).toString();
  }

  async *#chunksOf(response: IncomingMessage, request: Request): AsyncGenerator<Uint8Array> {
    let isWaiting = true;
    const silence = new Timer(SILENCE_LIMIT_MS, () => isWaiting && response.destroy(new Error("silence")));
    try {
      for await (const chunk of response) {
        isWaiting = false;
        yield chunk as Buffer;
        isWaiting = true;
        silence.restart();
      }
    } catch (thrown) {
      throw this.#lost(request, thrown);
    } finally {
      silence.cancel();
    }
  }

  #lost(request: Request, thrown: unknown): EnvError {
    const { abortSignal } = request;
    return abortSignal?.aborted ? abortedError(abortSignal) : connectionFailed(this.name, actionOf(request), thrown);
  }
}

function actionOf({ method }: Request): string {
  return method === "GET" ? "read" : "write to";
}
