import { equal } from "node:assert/strict";
import { once } from "node:events";
import { appendFileSync, mkdtempSync, rmSync } from "node:fs";
import { connect, type Server } from "node:net";
import { join } from "node:path";
import { promisify } from "node:util";
import { type ExecutionEnv, unwrap } from "@execenv/core";
import { listenOnFreePort, type Sshd, startSshd } from "@execenv/lab";
import { createSshEnv } from "@execenv/ssh";
import { NodeSSH } from "node-ssh";
import ssh2, { type Client, type ConnectConfig, type SFTPWrapper } from "ssh2";
import { ask } from "./child.ts";
import { type Trial, trial } from "./compare.ts";
import type { DelayRequest } from "./processes/delay.ts";

export const DELAY_MS = 20;

export const ROUTES = ["loopback", "delayed"] as const;

export type Route = (typeof ROUTES)[number];
export type SshOptions = Pick<
  Sshd,
  "host" | "port" | "username" | "privateKey" | "knownHostsFile" | "configFile" | "cwd"
>;

/** The servers, folders and connections of one benchmark. Each starts on first use, and `close` stops them all. */
export class Rig {
  readonly #cleanUps: (() => unknown)[] = [];
  #sshd: Promise<Sshd> | undefined;
  #delayed: Promise<number> | undefined;

  /** An empty folder on this machine. */
  scratch(): string {
    // /var/tmp is on a disk, where /tmp may be in memory.
    const folder = mkdtempSync(join("/var/tmp", "execenv-bench-"));
    const remove = () => rmSync(folder, { recursive: true, force: true });
    process.once("exit", remove);
    this.#cleanUps.push(remove, () => process.off("exit", remove));
    return folder;
  }

  sshd(): Promise<Sshd> {
    this.#sshd ??= startSshd().then((sshd) => this.own(sshd, () => sshd.stop()));
    return this.#sshd;
  }

  async sshOptions(route: Route): Promise<SshOptions> {
    const { host, port, username, privateKey, knownHostsFile, configFile, cwd } = await this.sshd();
    const options = { host, port, username, privateKey, knownHostsFile, configFile, cwd };
    return route === "loopback" ? options : { ...options, port: await this.#delayedSshd() };
  }

  async connected(env: ExecutionEnv): Promise<ExecutionEnv> {
    this.own(env, () => env.destroy());
    unwrap(await env.connect());
    return env;
  }

  async sshEnv(route: Route): Promise<ExecutionEnv> {
    return this.connected(createSshEnv(await this.sshOptions(route)));
  }

  async ssh2(route: Route): Promise<Client> {
    const client = new ssh2.Client();
    this.own(client, () => client.on("error", () => {}).end());
    await once(client.connect(await this.#peerOptions(route)), "ready");
    return client.setNoDelay(true);
  }

  async sftp(route: Route): Promise<SFTPWrapper> {
    const client = await this.ssh2(route);
    return promisify(client.sftp.bind(client))();
  }

  async nodeSsh(route: Route): Promise<NodeSSH> {
    const client = await new NodeSSH().connect(await this.#peerOptions(route));
    // node-ssh stops listening for errors once it is connected, and the server may reset the connection when it stops.
    client.connection?.on("error", () => {});
    return this.own(client, () => client.dispose());
  }

  /** Lets a server listen on loopback, where the SSH server can reach it too, and returns its port. */
  listen(server: Server): Promise<number> {
    return listenOnFreePort(this.own(server, () => server.close()));
  }

  /** The port to connect to for a loopback server: its own, or a delaying proxy's, depending on the route. */
  async portBy(route: Route, port: number): Promise<number> {
    return route === "loopback" ? port : this.behindDelay(port);
  }

  /** Starts a delaying proxy to this port or Unix socket, and returns the proxy's port. */
  behindDelay(to: number | string): Promise<number> {
    return this.#startDelay({ to, delayMs: DELAY_MS });
  }

  /** A trial that sends one byte to another process and waits for its echo. */
  async emptyRoundTrip(route: Route): Promise<Trial> {
    const port = await this.#startDelay({ delayMs: route === "delayed" ? DELAY_MS : 0 });
    const socket = connect({ host: "127.0.0.1", port, noDelay: true });
    this.own(socket, () => socket.destroy());
    await once(socket, "connect");
    const ping = () => {
      socket.write("x");
      return once(socket, "data");
    };
    return trial(ping, ([reply]) => equal(String(reply), "x"));
  }

  async close(): Promise<void> {
    for (const cleanUp of this.#cleanUps.splice(0).reverse()) await cleanUp();
  }

  /** Registers a clean-up for `close` to run, and returns `part`. */
  own<T>(part: T, cleanUp: () => unknown): T {
    this.#cleanUps.push(cleanUp);
    return part;
  }

  async #peerOptions(route: Route) {
    const { host, port, username, privateKey } = await this.sshOptions(route);
    return { host, port, username, privateKey } satisfies ConnectConfig;
  }

  /** Starts the proxy in its own process, so that a busy client does not lengthen the delay. */
  #startDelay(request: DelayRequest): Promise<number> {
    const { child, reply } = ask<number>("delay", request);
    this.own(child, () => child.kill());
    return reply;
  }

  #delayedSshd(): Promise<number> {
    this.#delayed ??= this.sshd().then(async ({ host, port, hostKeys, knownHostsFile }) => {
      const delayed = await this.behindDelay(port);
      for (const { publicKey } of hostKeys) appendFileSync(knownHostsFile, `[${host}]:${delayed} ${publicKey}\n`);
      return delayed;
    });
    return this.#delayed;
  }
}
