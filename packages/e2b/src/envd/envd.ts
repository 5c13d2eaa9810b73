import http, { type IncomingMessage } from "node:http";
import https from "node:https";
import type { Socket } from "node:net";
import type { TerminalSize } from "@execenv/core";
import type { Sandbox } from "../cloud/api.ts";
import { Refusal } from "../errors.ts";
import { envelope, inputMessage, messagesOf, type ProcessEvent, parse } from "./messages.ts";

/** Below the idle limit of E2B's proxies, so that no request meets a connection that is just being closed. */
const IDLE_CONNECTION_MS = 240_000;
const MAX_ANSWER_BYTES = 16 * 1024 * 1024;
const FIRST_WITH_DEFAULT_USER = "0.4.0";
const FIRST_WITH_CLOSE_STDIN = "0.5.2";

/** Its strings are ASCII. */
type Body = readonly (Buffer | string)[];

/** A process to start. envd lists it with `tag`, and sends an event whenever it has been quiet for the given time. */
export interface Launch {
  argv: readonly string[];
  tag: string;
  keepAliveSeconds: number;
  /** The template's by default. */
  cwd?: string | undefined;
  user?: string | undefined;
  pty?: TerminalSize | undefined;
}

/**
 * The agent in a sandbox, over connections of this env's own. No request is sent twice, redirected or timed out.
 *
 * The SDK's client cannot carry long-lived shells. All sandboxes of a process share its 200 connections, so streams can
 * take those that their input needs. It closes an idle one after 4 s and gives up a request after 5 minutes, and its
 * base64 blocks the event loop for most of an upload. A test holds these requests equal to its own.
 */
export class Envd {
  readonly url: string;
  readonly canCloseStdin: boolean;
  readonly #headers: Record<string, string>;
  readonly #defaultUser: string | undefined;
  readonly #token: string | undefined;
  readonly #protocol: typeof http | typeof https;
  readonly #agent: http.Agent;

  /** TCP probes a connection after `probeAfterMs` of silence. By Node's default, an outage of 11 s would lose them all. */
  constructor(
    { envdVersion, envdAccessToken }: Sandbox,
    route: { url: string; headers: Record<string, string> },
    probeAfterMs: number,
  ) {
    this.url = route.url;
    this.canCloseStdin = isAtLeast(envdVersion, FIRST_WITH_CLOSE_STDIN);
    this.#headers = { ...route.headers, "Connect-Protocol-Version": "1" };
    this.#defaultUser = isAtLeast(envdVersion, FIRST_WITH_DEFAULT_USER) ? undefined : "user";
    this.#token = envdAccessToken;
    this.#protocol = /^http:/i.test(route.url) ? http : https;
    this.#agent = new this.#protocol.Agent({
      keepAlive: true,
      keepAliveMsecs: probeAfterMs,
      timeout: IDLE_CONNECTION_MS,
    });
  }

  /** Starts a process. Leaving the stream does nothing to it. */
  async *start(
    { argv: [cmd, ...args], tag, keepAliveSeconds, cwd, pty, user = this.#defaultUser }: Launch,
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
      if (error) throw new Refusal(error.code === "unavailable" ? 502 : 400, error, this.#token);
      if (event) yield event;
    }
  }

  /** Resolves when the process's pipe has taken all of it, however long that is. */
  async sendInput(pid: number, bytes: Buffer, signal: AbortSignal): Promise<void> {
    await this.#callWith("SendInput", inputMessage(pid, "stdin", bytes), signal);
  }

  /** The same for a process with a terminal, which takes no other input. */
  async sendKeys(pid: number, bytes: Buffer, signal: AbortSignal): Promise<void> {
    await this.#callWith("SendInput", inputMessage(pid, "pty", bytes), signal);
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

  /** After a loss, the connections that look open may not be. */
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

  async #post(method: string, more: object, body: Body, signal: AbortSignal): Promise<IncomingMessage> {
    const size = body.reduce((sum, { length }) => sum + length, 0);
    const headers = { ...this.#headers, ...more, "Content-Length": size };
    const options = { method: "POST", headers, agent: this.#agent, signal };
    const answer = await new Promise<IncomingMessage>((resolve, reject) => {
      const request = this.#protocol.request(`${this.url}/process.Process/${method}`, options, resolve);
      request.on("socket", prepare).on("error", reject);
      for (const piece of body) request.write(piece, "latin1");
      request.end();
    });
    if (answer.statusCode === 200) return answer;
    const text = await textOf(answer);
    const isJson = answer.headers["content-type"]?.includes("json") && text !== "";
    throw new Refusal(answer.statusCode ?? 0, isJson ? parse(text) : text, this.#token);
  }
}

function prepare(socket: Socket): void {
  // The agent's own option has no effect under TLS.
  socket.setNoDelay(true);
  // After an abort just as an answer ends, Node raises the error on a socket from which it has taken its listener.
  socket.off("error", ignore).on("error", ignore);
}

function ignore(): void {}

async function textOf(answer: IncomingMessage): Promise<string> {
  let text = "";
  for await (const part of answer.setEncoding("utf8")) {
    text += part as string;
    if (text.length > MAX_ANSWER_BYTES) throw new Error("the answer is too long");
  }
  return text;
}

function isAtLeast(version: string, wanted: string): boolean {
  return version.replace(/^v/, "").localeCompare(wanted, "en", { numeric: true }) >= 0;
}
