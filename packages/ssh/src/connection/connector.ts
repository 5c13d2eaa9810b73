import { connect as connectTcp } from "node:net";
import type { Duplex } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { EnvError, type Logger } from "@execenv/core";
import { onAbort, printable, throwIfAborted, untilAborted } from "@execenv/core/adapter";
import { Keyring } from "../auth/keyring.ts";
import type { Endpoint } from "../config/endpoint.ts";
import { nameOf, unreachable } from "../errors.ts";
import { HostTrust } from "../host-keys/trust.ts";
import { keyType } from "../key-blob.ts";
import { chooseAlgorithms, keyTypeOf } from "./algorithms.ts";
import type { Connection } from "./connection.ts";
import { handshake } from "./handshake.ts";
import { inTurn } from "./login-queue.ts";
import { startProxyCommand } from "./proxy-command.ts";

/** The pauses before new tries at a server that has hung up at once, as one does that other clients keep busy. */
const BUSY_PAUSES_MS = [50, 150, 400, 900];
/** Node's own 250 ms for each address of a name is too short for a distant server. */
const NEXT_ADDRESS_AFTER_MS = 2000;

/** Makes one more connection, with jump hosts of its own, which close with it. */
export type Connector = (abortSignal: AbortSignal) => Promise<Connection>;

export function createConnector(endpoint: Endpoint, logger: Required<Logger>): Connector {
  const { via } = endpoint;
  const connectJump = "jump" in via ? createConnector(via.jump, logger) : undefined;
  const trust = new HostTrust(endpoint, logger);
  const keyring = new Keyring(endpoint.login);

  /** A fingerprint does not tell its key's type, so after a key that is not pinned the server is asked for its others. */
  async function logIn(jump: Connection | undefined, abortSignal: AbortSignal): Promise<Connection> {
    await trust.refresh();
    const algorithms = chooseAlgorithms(endpoint, trust.knownTypes());
    const pauses = [...BUSY_PAUSES_MS];
    let mismatch: EnvError | undefined;
    for (;;) {
      let shownType = "";
      try {
        return await inTurn(`${endpoint.hostname} ${endpoint.port}`, abortSignal, async () => {
          const link = await openLink(endpoint, jump, abortSignal);
          const onHostKey = (key: Buffer): void => void (shownType = keyType(key));
          return handshake({ endpoint, link, jump, algorithms, trust, keyring, logger, abortSignal, onHostKey });
        });
      } catch (error) {
        if (!(error instanceof EnvError)) throw unreachable(endpoint, error);
        if (error.reason === "not_pinned") {
          mismatch ??= error;
          const others = algorithms.serverHostKey.filter((algorithm) => keyTypeOf(algorithm) !== shownType);
          if (others.length === 0 || others.length === algorithms.serverHostKey.length) throw mismatch;
          algorithms.serverHostKey = others;
          continue;
        }
        const pause = error.reason === "turned_away" ? pauses.shift() : undefined;
        if (pause === undefined) throw mismatch && !shownType && !abortSignal.aborted ? mismatch : error;
        await sleep(pause * (0.5 + Math.random()), undefined, { signal: abortSignal });
      }
    }
  }

  return async (abortSignal) => {
    const jump = await connectJump?.(abortSignal);
    try {
      const connection = await withinTimeout(endpoint, abortSignal, (signal) => logIn(jump, signal));
      logger.debug(printable(`Connected to ${nameOf(endpoint)} as ${endpoint.username}.`));
      return connection;
    } catch (error) {
      await jump?.close();
      throw error;
    }
  };
}

async function openLink(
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

async function withinTimeout<T>(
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
