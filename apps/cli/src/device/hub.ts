import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer as createHttpServer, type Server } from "node:http";
import { createServer as createHttpsServer } from "node:https";
import type { AddressInfo } from "node:net";
import { errorCode, isLoopback, messageOf, show } from "@execenv/core/adapter";
import { createHub, type Hub } from "@execenv/device";
import { write } from "../output/write.ts";
import { onInterruption } from "../process/exit.ts";
import { defaultStateDir } from "../process/state-dir.ts";
import { readClients } from "./clients.ts";
import { timestampedLogger } from "./log.ts";
import { restrictBareTokens } from "./sole-owner.ts";

export interface HubFlags {
  listen: string;
  state?: string;
  tlsCert?: string;
  tlsKey?: string;
  behindTlsProxy?: boolean;
}

/** Serves a hub until a signal stops it. */
export async function runHub(flags: HubFlags): Promise<void> {
  const { state = defaultStateDir("hub"), tlsCert, behindTlsProxy } = flags;
  const { host, port } = parseAddress(flags.listen);
  if (!isLoopback(host) && tlsCert === undefined && !behindTlsProxy) {
    throw new Error("Except on loopback, a hub needs TLS. Give --tls-cert and --tls-key, or --behind-tls-proxy.");
  }
  const server = createServer(flags);
  const authorize = restrictBareTokens(() => hub.listDevices(), timestampedLogger);
  await using hub: Hub = createHub({
    store: state,
    clients: readClients(),
    authorize,
    behindTlsProxy,
    logger: timestampedLogger,
  });
  hub.attach(server, { path: "/" });
  const stopped = new Promise(onInterruption);

  await once(server.listen(port, host.replace(/^\[|\]$/g, "")), "listening").catch((error: unknown) => {
    throw new Error(`Cannot listen on ${flags.listen} (${errorCode(error)}). Choose another --listen.`);
  });
  server.on("error", (error) => timestampedLogger.error?.(`The server could not take a connection: ${error.message}`));
  const url = `${tlsCert === undefined ? "http" : "https"}://${host}:${(server.address() as AddressInfo).port}`;
  await write("stdout", `The hub listens at ${url}\n`);
  await stopped;
  server.close();
}

function parseAddress(text: string): { host: string; port: number } {
  const [, host, port] = /^(\[[\da-f:.]+\]|[\w.-]+):(\d{1,5})$/i.exec(text) ?? [];
  if (host !== undefined && Number(port) <= 65_535) return { host, port: Number(port) };
  throw new Error(`--listen must be HOST:PORT, such as 127.0.0.1:7420, not ${show(text)}.`);
}

function createServer({ tlsCert, tlsKey }: HubFlags): Server {
  // The hub handles every path, so this handler gets only requests without a valid path.
  const refuse: Parameters<typeof createHttpServer>[1] = (_request, response) => void response.writeHead(400).end();
  if (tlsCert === undefined && tlsKey === undefined) return createHttpServer(refuse);
  if (tlsCert === undefined || tlsKey === undefined) throw new Error("--tls-cert and --tls-key go together.");
  try {
    return createHttpsServer({ cert: readFileSync(tlsCert), key: readFileSync(tlsKey) }, refuse);
  } catch (cause) {
    throw new Error(`Cannot use --tls-cert and --tls-key: ${messageOf(cause)}`, { cause });
  }
}
