import { type KeyObject, sign } from "node:crypto";
import type { EnvError, Logger } from "@execenv/core";
import { checkOptions, completeLogger, failure, onAbort, rules } from "@execenv/core/adapter";
import { Backoff, sleep, structOf, toResult } from "@execenv/core/internal";
import type { HubResult } from "../hub/types.ts";
import { dial } from "../protocol/dial.ts";
import { challengeText, hello, parseWelcome } from "../protocol/greetings.ts";
import { serveCalls } from "../protocol/multiplexer.ts";
import { DEFAULT_KEEP_ALIVE_MS, type PeerSocket } from "../protocol/peer-socket.ts";
import { endpointUrl, parse } from "../rules.ts";
import { type Identity, readIdentity } from "./identity.ts";
import { type ExecutorOptions, executorOptionRules } from "./options.ts";
import { ServedEnvs } from "./served-envs.ts";

const CONNECT_TIMEOUT_MS = 20_000;
/** A connection that has lasted this long resets the back-off. */
const STABLE_AFTER_MS = 1000;
/** Errors after which reconnecting cannot succeed, so the executor stops. */
const FATAL_CODES = new Set([
  "auth_failed",
  "device.unknown",
  "device.revoked",
  "device.replaced",
  "device.version_unsupported",
]);

/**
 * Connects this machine to its hub, which can then run anything as this user. It reconnects after any lost connection.
 * It resolves after all commands have ended: `ok` after an abort, or with an error if the hub rejects the device.
 */
export function runExecutor(options: ExecutorOptions): HubResult<void> {
  return toResult(async () => {
    checkOptions("runExecutor", options, executorOptionRules);
    const identity = await readIdentity(options.stateDir);
    const logger = completeLogger(options.logger);
    const { keepAliveMs = DEFAULT_KEEP_ALIVE_MS, abortSignal = new AbortController().signal } = options;
    const servedEnvs = new ServedEnvs(identity, options);

    /** Serves one connection, and resolves only after its calls have ended, so none overlaps with the next one. */
    async function connectOnce(onOnline: () => void): Promise<EnvError> {
      const url = endpointUrl(identity.hub, "device");
      const peer = await dial({ url, timeoutMs: CONNECT_TIMEOUT_MS, abortSignal }, (opened) =>
        authenticate(opened, identity, servedEnvs.features),
      );
      onOnline();
      peer.startKeepAlive(keepAliveMs);
      const cancel = onAbort(abortSignal, () => peer.close(failure("device.offline", "Its executor was stopped.")));
      return serveCalls(peer, (call, header) => servedEnvs.serve(call, header)).finally(cancel);
    }

    await stayConnected(connectOnce, identity, logger, abortSignal).finally(() => servedEnvs.close());
  });
}

async function stayConnected(
  connectOnce: (onOnline: () => void) => Promise<EnvError>,
  { hub, deviceId }: Identity,
  logger: Required<Logger>,
  abortSignal: AbortSignal,
): Promise<void> {
  // The jitter keeps all devices from reconnecting at the same moment after the hub restarts.
  const backoff = new Backoff({ firstMs: 100, maxMs: 10_000, jitter: 0.5 });
  // Skip the shortest delay, which is only for reconnecting after a stable connection.
  backoff.next();
  let lastMessage = "";
  while (!abortSignal.aborted) {
    let onlineSince = Infinity;
    const outcome = await toResult(() =>
      connectOnce(() => {
        onlineSince = performance.now();
        lastMessage = "";
        logger.info(`Connected to ${new URL(hub).href} as ${deviceId}.`);
      }),
    );
    if (abortSignal.aborted) return;
    const reason = outcome.ok ? outcome.value : outcome.error;
    if (FATAL_CODES.has(reason.code)) throw reason;
    if (reason.message !== lastMessage) logger.warn(`${reason.message} The executor keeps reconnecting.`);
    lastMessage = reason.message;
    if (performance.now() - onlineSince > STABLE_AFTER_MS) backoff.reset();
    await sleep(backoff.next(), abortSignal).catch(() => {});
  }
}

async function authenticate(
  peer: PeerSocket,
  { deviceId, key }: Identity & { key: KeyObject },
  features: readonly string[],
): Promise<PeerSocket> {
  peer.sendGreeting({ ...hello(features), deviceId });
  const greeting = await peer.readGreeting();
  parseWelcome(greeting);
  const { challenge } = parse(greeting, structOf({ challenge: rules.text }));
  peer.sendGreeting({ signature: sign(null, challengeText(deviceId, challenge), key).toString("base64url") });
  parseWelcome(await peer.readGreeting());
  return peer;
}
