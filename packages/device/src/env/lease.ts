import type { Logger } from "@execenv/core";
import { messageOf } from "@execenv/core/adapter";
import { nameRule } from "../rules.ts";
import type { DeviceConnection } from "./connection.ts";

const MAX_PERIOD_MS = 15_000;

/** Periodically renews an env's lease on its device, reconnecting if needed. Returns a function that stops this. */
export function startLeaseRenewal(
  connection: DeviceConnection,
  leaseMs: number,
  incarnation: string,
  logger: Required<Logger>,
): () => void {
  let isRenewing = false;

  async function renew(): Promise<void> {
    isRenewing = true;
    try {
      const current = await connection.requestValue("env.renew", {}, nameRule);
      // A new incarnation (a random id) means that the executor has had to recreate the env.
      if (current === incarnation) return;
      incarnation = current;
      logger.warn(
        "The env's lease had expired, or its executor has restarted. Its background commands and temporary files are gone.",
      );
    } catch (thrown) {
      logger.info(`Could not renew the lease: ${messageOf(thrown)}`);
    } finally {
      isRenewing = false;
    }
  }

  const timer = setInterval(() => void (isRenewing || renew()), Math.min(leaseMs / 4, MAX_PERIOD_MS)).unref();
  return () => clearInterval(timer);
}
