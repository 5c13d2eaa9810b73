import { connect as connectTcp } from "node:net";
import type { Duplex } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { EnvError, type Logger } from "@execenv/core";
import { onAbort, printable, throwIfAborted, untilAborted } from "@execenv/core/adapter";
import { Keyring } from "../auth/keyring.ts";
import type { Endpoint } from "../config/endpoint.ts";
import { describeServer, unreachable } from "../errors.ts";
import { HostKeyVerifier } from "../host-keys/verifier.ts";
import { keyType } from "../key-blob.ts";
import { chooseAlgorithms, keyTypeOf } from "./algorithms.ts";
import type { Connection } from "./connection.ts";
import { handshake } from "./handshake.ts";
import { inTurn } from "./login-queue.ts";
import { startProxyCommand } from "./proxy-command.ts";

/** Delays before each retry when the server hangs up at once, as it does while too many logins are in progress. */
const BUSY_RETRY_DELAYS_MS = [50, 150, 400, 900];
/**
 * How long to try one address of a host name before the next. Node's default of 250 ms is too short for a far server.
 */
const NEXT_ADDRESS_AFTER_MS = 2000;

/** Opens a new connection. It gets its own connections to any jump hosts, and closes them when it closes. */
export type Connector = (abortSignal: AbortSignal) => Promise<Connection>;

export function createConnector(endpoint: Endpoint, logger: Required<Logger>): Connector {
  const { via } = endpoint;
  const connectJump = "jump" in via ? createConnector(via.jump, logger) : undefined;
  const verifier = new HostKeyVerifier(endpoint, logger);
  const keyring = new Keyring(endpoint.login);

  /**
   * Connects and logs in, and retries while the server is busy. A pinned fingerprint does not reveal its key's type, so
   * if the server's host key is not pinned, this reconnects and asks for the server's other key types.
   */
  async function logIn(jump: Connection | undefined, abortSignal: AbortSignal): Promise<Connection> {
    await verifier.refresh();
    const algorithms = chooseAlgorithms(endpoint, verifier.knownTypes());
    const delays = [...BUSY_RETRY_DELAYS_MS];
    let mismatch: EnvError | undefined;
    for (;;) {
      let receivedKeyType = "";
      try {
        return await inTurn(`${endpoint.hostname} ${endpoint.port}`, abortSignal, async () => {
          const socket = await openSocket(endpoint, jump, abortSignal);
          const onHostKey = (key: Buffer): void => void (receivedKeyType = keyType(key));
          return handshake({ endpoint, socket, jump, algorithms, verifier, keyring, logger, abortSignal, onHostKey });
        });
      } catch (error) {
        if (!(error instanceof EnvError)) throw unreachable(endpoint, error);
        if (error.reason === "not_pinned") {
          mismatch ??= error;
          const others = algorithms.serverHostKey.filter((algorithm) => keyTypeOf(algorithm) !== receivedKeyType);
          if (others.length === 0 || others.length === algorithms.serverHostKey.length) throw mismatch;
          algorithms.serverHostKey = others;
          continue;
        }
        const delay = error.reason === "turned_away" ? delays.shift() : undefined;
        if (delay === undefined) throw mismatch && !receivedKeyType && !abortSignal.aborted ? mismatch : error;
        await sleep(delay * (0.5 + Math.random()), undefined, { signal: abortSignal });
      }
    }
  }

  return async (abortSignal) => {
    const jump = await connectJump?.(abortSignal);
    try {
      const connection = await withConnectTimeout(endpoint, abortSignal, (signal) => logIn(jump, signal));
      logger.debug(printable(`Connected to ${describeServer(endpoint)} as ${endpoint.username}.`));
      return connection;
    } catch (error) {
      await jump?.close();
      throw error;
    }
  };
}

async function openSocket(
  { via, hostname, port }: Endpoint,
  jump: Connection | undefined,
  abortSignal: AbortSignal,
): Promise<Duplex> {
  if ("command" in via) return startProxyCommand(via.command);
  if ("jump" in via) return untilAborted((jump as Connection).openTunnel(hostname, port), abortSignal);
  return connectTcp({
    host: hostname,
    port,
    family: via.family,
    ...(via.localAddress === undefined ? {} : { localAddress: via.localAddress }),
    noDelay: true,
    autoSelectFamilyAttemptTimeout: NEXT_ADDRESS_AFTER_MS,
  }).on("error", () => {});
}

async function withConnectTimeout<T>(
  endpoint: Endpoint,
  abortSignal: AbortSignal,
  work: (abortSignal: AbortSignal) => Promise<T>,
): Promise<T> {
  throwIfAborted(abortSignal);
  const limit = new AbortController();
  const stop = (): void => limit.abort();
  const timer = setTimeout(stop, endpoint.connectTimeoutMs);
  const stopListening = onAbort(abortSignal, stop);
  try {
    return await work(limit.signal);
  } catch (error) {
    throwIfAborted(abortSignal);
    if (!limit.signal.aborted) throw error;
    const cause = `no login within ${endpoint.connectTimeoutMs} ms. Check the address, or raise connectTimeoutMs`;
    throw unreachable(endpoint, cause, "timeout");
  } finally {
    clearTimeout(timer);
    stopListening();
  }
}
