import type { Agent, IncomingMessage } from "node:http";
import type { TerminalSize } from "@execenv/core";
import { httpModuleFor, readBody, sendRequest } from "@execenv/core/internal";
import { HttpError } from "../errors.ts";
import { envelope, inputMessage, messagesOf, type ProcessEvent, parse } from "./messages.ts";

/** Below the idle timeout of E2B's proxies, so that no request uses a connection that a proxy is just closing. */
const IDLE_CONNECTION_MS = 240_000;
const MAX_BODY_BYTES = 16 * 1024 * 1024;
const FIRST_WITH_DEFAULT_USER = "0.4.0";
const FIRST_WITH_CLOSE_STDIN = "0.5.2";

/** A request body in pieces. The strings must be ASCII, because their `length` is used as a byte count. */
type Body = readonly (Buffer | string)[];

/** A process to start. envd lists it under `tag`, and sends a keep-alive after `keepAliveSeconds` of silence. */
export interface StartRequest {
  argv: readonly string[];
  tag: string;
  keepAliveSeconds: number;
  /** `cwd` and `user` default to those of the sandbox's template. */
  cwd?: string | undefined;
  user?: string | undefined;
  pty?: TerminalSize | undefined;
}

/**
 * A client of envd, E2B's daemon inside a sandbox, with its own connections. It never retries, follows no redirect, and
 * has no timeout.
 *
 * The SDK's client is unfit for long-lived shells. All sandboxes in a process share its 200 connections, so output
 * streams can use up the connections that input needs. It closes an idle connection after 4 s, times a request out
 * after 5 minutes, and its base64 encoder blocks the event loop during uploads. A test checks that the requests sent
 * here equal the SDK's.
 */
export class Envd {
  readonly url: string;
  readonly canCloseStdin: boolean;
  readonly #headers: Record<string, string>;
  readonly #defaultUser: string | undefined;
  readonly #token: string | undefined;
  readonly #agent: Agent;

  /** `probeAfterMs` is the TCP keep-alive time. With Node's default, an 11 s outage would drop every connection. */
  constructor(
    { envdVersion, envdAccessToken }: { envdVersion: string; envdAccessToken?: string },
    route: { url: string; headers: Record<string, string> },
    probeAfterMs: number,
  ) {
    this.url = route.url;
    this.canCloseStdin = isAtLeast(envdVersion, FIRST_WITH_CLOSE_STDIN);
    this.#headers = { ...route.headers, "Connect-Protocol-Version": "1" };
    this.#defaultUser = isAtLeast(envdVersion, FIRST_WITH_DEFAULT_USER) ? undefined : "user";
    this.#token = envdAccessToken;
    this.#agent = new (httpModuleFor(route.url.toLowerCase()).Agent)({
      keepAlive: true,
      keepAliveMsecs: probeAfterMs,
      timeout: IDLE_CONNECTION_MS,
    });
  }

  /** Starts a process and yields its events. The process keeps running if the caller stops iterating. */
  async *start(
    { argv: [cmd, ...args], tag, keepAliveSeconds, cwd, pty, user = this.#defaultUser }: StartRequest,
    signal: AbortSignal,
  ): AsyncGenerator<ProcessEvent> {
    const body = envelope({
      process: { cmd, ...(args.length > 0 && { args }), cwd },
      pty: pty && { size: pty },
      tag,
      stdin: true,
    });
    const headers = {
      ...(user && { Authorization: `Basic ${btoa(`${user}:`)}` }),
      "Content-Type": "application/connect+json",
      "Keepalive-Ping-Interval": String(keepAliveSeconds),
    };
    for await (const { event, error } of messagesOf(await this.#post("Start", headers, [body], signal))) {
      if (error) throw new HttpError(error.code === "unavailable" ? 502 : 400, error, this.#token);
      if (event) yield event;
    }
  }

  /** Resolves when all the bytes have been written to the process's stdin or terminal, however long that takes. */
  async sendInput(pid: number, bytes: Buffer, signal: AbortSignal, toTerminal: boolean = false): Promise<void> {
    await this.#callWith("SendInput", inputMessage(pid, toTerminal ? "pty" : "stdin", bytes), signal);
  }

  async resize(pid: number, size: TerminalSize, signal: AbortSignal): Promise<void> {
    await this.#call("Update", { process: { pid }, pty: { size } }, signal);
  }

  async closeStdin(pid: number, signal: AbortSignal): Promise<void> {
    await this.#call("CloseStdin", { process: { pid } }, signal);
  }

  async sendSignal(pid: number, name: "TERM" | "KILL", signal: AbortSignal): Promise<void> {
    await this.#call("SendSignal", { process: { pid }, signal: `SIGNAL_SIG${name}` }, signal);
  }

  async list(signal: AbortSignal): Promise<{ pid: number; tag?: string }[]> {
    return parse<{ processes?: { pid: number; tag?: string }[] }>(await this.#call("List", {}, signal)).processes ?? [];
  }

  /** Call it after a lost connection, since the idle connections are probably dead too. */
  dropIdleConnections(): void {
    for (const sockets of Object.values(this.#agent.freeSockets)) for (const socket of sockets ?? []) socket.destroy();
  }

  close(): void {
    this.#agent.destroy();
  }

  #call(method: string, message: object, signal: AbortSignal): Promise<string> {
    return this.#callWith(method, [Buffer.from(JSON.stringify(message))], signal);
  }

  async #callWith(method: string, json: Body, signal: AbortSignal): Promise<string> {
    return textOf(await this.#post(method, { "Content-Type": "application/json" }, json, signal));
  }

  async #post(method: string, extraHeaders: object, body: Body, signal: AbortSignal): Promise<IncomingMessage> {
    const size = body.reduce((sum, { length }) => sum + length, 0);
    const headers = { ...this.#headers, ...extraHeaders, "Content-Length": size };
    const url = new URL(`${this.url}/process.Process/${method}`);
    const request = { method: "POST", headers, agent: this.#agent, body, encoding: "latin1" } as const;
    const response = await sendRequest(url, { ...request, abortSignal: signal }).catch((error: unknown) => {
      throw signal.reason ?? error;
    });
    if (response.statusCode === 200) return response;
    const text = await textOf(response);
    const isJson = response.headers["content-type"]?.includes("json") && text !== "";
    throw new HttpError(response.statusCode ?? 0, isJson ? parse(text) : text, this.#token);
  }
}

async function textOf(response: IncomingMessage): Promise<string> {
  const body = await readBody(response, MAX_BODY_BYTES);
  if (!body) throw new Error("the response is too long");
  return body.toString();
}

function isAtLeast(version: string, wanted: string): boolean {
  return version.replace(/^v/, "").localeCompare(wanted, "en", { numeric: true }) >= 0;
}
