import { type KeyObject, sign } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { EnvError, Logger } from "@execenv/core";
import { completeLogger, failure, onAbort, rules } from "@execenv/core/adapter";
import { settle } from "../errors.ts";
import type { HubResult } from "../hub/types.ts";
import { dial } from "../protocol/dial.ts";
import { challengeText, hello, readWelcome } from "../protocol/greetings.ts";
import { serveCalls } from "../protocol/links.ts";
import { DEFAULT_KEEP_ALIVE_MS, type Wire } from "../protocol/wire.ts";
import { parse, routeOf, shape } from "../rules.ts";
import { type Identity, readIdentity } from "./identity.ts";
import { checkExecutorOptions, type ExecutorOptions } from "./options.ts";
import { Tenants } from "./tenants.ts";

const DIAL_LIMIT_MS = 20_000;
const FIRST_PAUSE_MS = 100;
const MAX_PAUSE_MS = 10_000;
/** A connection that has lasted this long starts the back-off anew. */
const SOUND_AFTER_MS = 1000;
/** The hub's refusals that dialling again does not mend. */
const FINAL_CODES = new Set([
  "auth_failed",
  "device.unknown",
  "device.revoked",
  "device.replaced",
  "device.version_unsupported",
]);

/**
 * Serves this machine to its hub, which can then run anything as this user. It dials again after any loss. It resolves
 * once every command has ended: `ok` after the abort, and with an error if the hub has shut the device out.
 */
export function runExecutor(options: ExecutorOptions): HubResult<void> {
  return settle(async () => {
    checkExecutorOptions(options);
    const identity = await readIdentity(options.stateDir);
    const logger = completeLogger(options.logger);
    const { keepAliveMs = DEFAULT_KEEP_ALIVE_MS, abortSignal = new AbortController().signal } = options;
    const tenants = new Tenants(identity, options);

    /** Resolves when the socket is closed and drained, so that no old call runs beside those of the next. */
    async function connectOnce(onOnline: () => void): Promise<EnvError> {
      const url = routeOf(identity.hub, "device");
      const wire = await dial({ url, timeoutMs: DIAL_LIMIT_MS, abortSignal }, (opened) =>
        prove(opened, identity, tenants.features),
      );
      onOnline();
      wire.watch(keepAliveMs);
      const cancel = onAbort(abortSignal, () => wire.close(failure("device.offline", "Its executor was stopped.")));
      return serveCalls(wire, (call, opening) => tenants.serve(call, opening)).finally(cancel);
    }

    await stayConnected(connectOnce, identity, logger, abortSignal).finally(() => tenants.close());
  });
}

async function stayConnected(
  connectOnce: (onOnline: () => void) => Promise<EnvError>,
  { hub, deviceId }: Identity,
  logger: Required<Logger>,
  abortSignal: AbortSignal,
): Promise<void> {
  let pauseMs = FIRST_PAUSE_MS;
  let lastMessage = "";
  while (!abortSignal.aborted) {
    let onlineSince = Infinity;
    const outcome = await settle(() =>
      connectOnce(() => {
        onlineSince = performance.now();
        lastMessage = "";
        logger.info(`Connected to ${new URL(hub).href} as ${deviceId}.`);
      }),
    );
    if (abortSignal.aborted) return;
    const reason = outcome.ok ? outcome.value : outcome.error;
    if (FINAL_CODES.has(reason.code)) throw reason;
    if (reason.message !== lastMessage) logger.warn(`${reason.message} The executor keeps dialling.`);
    lastMessage = reason.message;
    pauseMs = performance.now() - onlineSince > SOUND_AFTER_MS ? FIRST_PAUSE_MS : Math.min(pauseMs * 2, MAX_PAUSE_MS);
    // Spread out, or a hub that restarts would get all its devices at once.
    await sleep(pauseMs * (0.5 + Math.random() / 2), undefined, { signal: abortSignal }).catch(() => {});
  }
}

async function prove(
  wire: Wire,
  { deviceId, key }: Identity & { key: KeyObject },
  features: readonly string[],
): Promise<Wire> {
  wire.greet({ ...hello(features), deviceId });
  const greeting = await wire.greeting();
  readWelcome(greeting);
  const { challenge } = parse<{ challenge: string }>(greeting, shape({ challenge: rules.text }));
  wire.greet({ signature: sign(null, challengeText(deviceId, challenge), key).toString("base64url") });
  readWelcome(await wire.greeting());
  return wire;
}
