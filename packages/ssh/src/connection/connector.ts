import { connect as connectTcp } from "node:net";
import type { Duplex } from "node:stream";
import { EnvError, type Logger } from "@execenv/core";
import { onAbort, printable, throwIfAborted, untilAborted } from "@execenv/core/adapter";
import { Backoff, KeyedSlots, sleep } from "@execenv/core/internal";
import { Keyring } from "../auth/keyring.ts";
import type { Endpoint } from "../config/endpoint.ts";
import { describeServer, unreachable } from "../errors.ts";
import { HostKeyVerifier } from "../host-keys/verifier.ts";
import { keyType } from "../key-blob.ts";
import { chooseAlgorithms, keyTypeOf } from "./algorithms.ts";
import type { Connection } from "./connection.ts";
import { handshake } from "./handshake.ts";
import { startProxyCommand } from "./proxy-command.ts";

/** Retries, over about 1.5 s, when the server hangs up at once, as it does while too many logins are in progress. */
const BUSY_RETRIES = 4;
const BUSY_BACKOFF = { firstMs: 75, factor: 2.7, jitter: 2 / 3 };
/** How long to try one address of a host before the next. Node's default of 250 ms is too short for a far server. */
const NEXT_ADDRESS_AFTER_MS = 2000;

/** Limits this process's concurrent logins to each server. Dropbear drops the sixth, and OpenSSH the eleventh. */
const loginSlots = new KeyedSlots(4);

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
    const backoff = new Backoff(BUSY_BACKOFF);
    let mismatch: EnvError | undefined;
    for (;;) {
      let receivedKeyType = "";
      const attempt = async (): Promise<Connection> => {
        throwIfAborted(abortSignal);
        const socket = await openSocket(endpoint, jump, abortSignal);
        const onHostKey = (key: Buffer): void => void (receivedKeyType = keyType(key));
        return handshake({ endpoint, socket, jump, algorithms, verifier, keyring, logger, abortSignal, onHostKey });
      };
      try {
        return await loginSlots.run(`${endpoint.hostname} ${endpoint.port}`, attempt, abortSignal);
      } catch (error) {
        if (!(error instanceof EnvError)) throw unreachable(endpoint, error);
        if (error.reason === "not_pinned") {
          mismatch ??= error;
          const others = algorithms.serverHostKey.filter((algorithm) => keyTypeOf(algorithm) !== receivedKeyType);
          if (others.length === 0 || others.length === algorithms.serverHostKey.length) throw mismatch;
          algorithms.serverHostKey = others;
          continue;
        }
        const shouldRetry = error.reason === "turned_away" && backoff.count < BUSY_RETRIES;
        if (!shouldRetry) throw mismatch && !receivedKeyType && !abortSignal.aborted ? mismatch : error;
        await sleep(backoff.next(), abortSignal);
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
