import { type Duplex, finished } from "node:stream";
import type { RemoteExecutionError, TerminalSize } from "@execenv/core";
import { failure, messageOf, settledWithin } from "@execenv/core/adapter";
import type { Client, ClientCallback, ClientChannel } from "ssh2";
import type { Endpoint } from "../config/endpoint.ts";
import { connectionLost, nameOf, terminalRefused } from "../errors.ts";
import { linkOver } from "./relay.ts";
import { closeChannel, Session } from "./session.ts";

const GOODBYE_MS = 500;
/** The reason with which a server refuses a channel by policy. */
const ADMINISTRATIVELY_PROHIBITED = 1;

/** What the handshake has learnt of a server. */
interface ServerFacts {
  /** Such as `SSH-2.0-OpenSSH_9.2`. */
  greeting: string;
  hostKeyFingerprint: string;
}

/** One SSH connection that has logged in. */
export class Connection {
  readonly server: ServerFacts;
  /** Resolves once the connection has ended, for whatever reason. */
  readonly ended: Promise<void>;
  readonly #endpoint: Endpoint;
  readonly #client: Client;
  readonly #link: Duplex;
  /** The connection that carries this one, and ends with it. */
  readonly #jump: Connection | undefined;
  readonly #watchdog: NodeJS.Timeout;
  /** What must hear of a loss: sessions, tunnels, and the requests for them. */
  readonly #dependents = new Set<(error: RemoteExecutionError) => void>();
  #loss: RemoteExecutionError | undefined;
  #markEnded: () => void = () => {};

  constructor(endpoint: Endpoint, client: Client, link: Duplex, server: ServerFacts, jump?: Connection) {
    this.server = server;
    this.ended = new Promise((resolve) => (this.#markEnded = resolve));
    this.#endpoint = endpoint;
    this.#client = client;
    this.#link = link;
    this.#jump = jump;
    this.#watchdog = this.#watchForSilence();
    // A grant of window makes ssh2 send many packets. They leave in one system call.
    link.prependListener("data", () => link.cork()).on("data", () => link.uncork());
    client.on("error", (error) => this.#end(error));
    for (const event of ["end", "close"] as const) client.on(event as "end", () => this.#end("the server closed it"));
  }

  get isOpen(): boolean {
    return this.#loss === undefined;
  }

  /** Starts a command line. If the server has no session left, this rejects with the reason `capacity`. */
  startSession(line: string, pty?: TerminalSize): Promise<Session> {
    return this.#openChannel(
      (callback) => this.#client.exec(line, { env: this.#endpoint.variables, pty: pty ?? false }, callback),
      (channel) => {
        const session = new Session(channel, this.#link);
        this.#depend(channel, (error) => session.lose(error));
        return session;
      },
      (cause) => {
        // ssh2 gives no other sign of which request was refused.
        if (cause.message.includes("pseudo-terminal")) return terminalRefused(this.#endpoint, cause);
        const message = `${nameOf(this.#endpoint)} refused to start a session (${cause.message}). Check its MaxSessions, and that the user may run commands.`;
        return failure("connect_failed", message, { cause, reason: "reason" in cause ? "capacity" : undefined });
      },
    );
  }

  /** A TCP connection from a jump host to `host`. */
  openTunnel(host: string, port: number): Promise<Duplex> {
    const gone = (): Error => new Error(`its jump host ${this.#endpoint.alias} is gone`);
    return this.#forward(host, port, gone, (cause) => {
      const message = `The jump host ${nameOf(this.#endpoint)} cannot reach ${host} port ${port} (${cause.message}). Check the address, and its AllowTcpForwarding.`;
      return failure("connect_failed", message, { cause });
    });
  }

  /** A TCP connection to the server's own loopback. A server that forbids forwarding is `not_supported`. */
  dial(port: number): Promise<Duplex> {
    const explain = (cause: Error): RemoteExecutionError =>
      "reason" in cause && cause.reason === ADMINISTRATIVELY_PROHIBITED
        ? failure("not_supported", `${nameOf(this.#endpoint)} forbids forwarding. Check its AllowTcpForwarding.`)
        : failure("connect_failed", cause.message, { cause, reason: "refused" });
    const to = (host: string): Promise<Duplex> => this.#forward(host, port, (loss) => loss, explain);
    // "localhost" would leave the choice to the server's hosts file, which often lacks the second.
    return to("127.0.0.1").catch((error: RemoteExecutionError) =>
      error.reason === "refused" ? to("::1").catch(() => Promise.reject(error)) : Promise.reject(error),
    );
  }

  /** Says goodbye, but does not wait long for a link that has stalled. */
  async close(): Promise<void> {
    if (this.isOpen) this.#client.end();
    await settledWithin(this.ended, GOODBYE_MS);
    this.#end("it was closed");
    await this.#jump?.close();
  }

  #forward(
    host: string,
    port: number,
    explainLoss: (loss: RemoteExecutionError) => Error,
    explainRefusal: (cause: Error) => RemoteExecutionError,
  ): Promise<Duplex> {
    return this.#openChannel(
      (callback) => this.#client.forwardOut("127.0.0.1", 0, host, port, callback),
      (channel) => {
        const tunnel = linkOver(channel, channel, () => this.isOpen && closeChannel(channel));
        this.#depend(channel, (loss) => tunnel.destroy(explainLoss(loss)));
        // Nothing more can be sent, and ssh2 would leave a write waiting for good.
        channel.once("close", () => finished(tunnel, { writable: false }, () => tunnel.destroy()));
        return tunnel;
      },
      explainRefusal,
    );
  }

  /** `adopt` runs in ssh2's callback, since a quick program's exit can come in the same chunk as its start. */
  #openChannel<Opened>(
    request: (callback: ClientCallback) => void,
    adopt: (channel: ClientChannel) => Opened,
    explain: (cause: Error) => RemoteExecutionError,
  ): Promise<Opened> {
    return new Promise((resolve, reject) => {
      this.#dependents.add(reject);
      try {
        request((error, channel) => {
          this.#dependents.delete(reject);
          if (error) reject(explain(error));
          else resolve(adopt(channel));
        });
      } catch (error) {
        this.#end(error);
        reject(this.#loss);
      }
    });
  }

  #depend(channel: ClientChannel, onLoss: (error: RemoteExecutionError) => void): void {
    this.#dependents.add(onLoss);
    channel.once("close", () => this.#dependents.delete(onLoss));
  }

  /**
   * ssh2 sends the probes, but would give up on a slow link where they queue behind data. Here any byte is a sign of
   * life, and ticks are counted instead of time, so that a blocked event loop is not taken for a dead server.
   */
  #watchForSilence(): NodeJS.Timeout {
    const { keepAliveMs, keepAliveCount } = this.#endpoint;
    const allowed = Math.max(keepAliveCount, 2);
    let ticks = 0;
    this.#link.on("data", () => (ticks = 0));
    return setInterval(() => {
      if (++ticks > allowed) this.#end(`the server was silent for ${allowed * keepAliveMs} ms`, "keep_alive");
    }, keepAliveMs);
  }

  #end(cause: unknown, reason?: string): void {
    if (this.#loss) return;
    this.#loss = connectionLost(this.#endpoint, cause instanceof Error ? cause : messageOf(cause), reason);
    clearInterval(this.#watchdog);
    this.#markEnded();
    for (const dependent of this.#dependents) dependent(this.#loss);
    this.#dependents.clear();
    this.#link.destroy();
    void this.#jump?.close();
  }
}
