import { createPublicKey, randomBytes, verify } from "node:crypto";
import { failure, rules } from "@execenv/core/adapter";
import { agree, challengeText } from "../protocol/greetings.ts";
import { Caller } from "../protocol/links.ts";
import type { Wire } from "../protocol/wire.ts";
import { deviceIdRule, parse, shape } from "../rules.ts";
import { replaced, revoked } from "./refusals.ts";
import { findDevice, type HubState } from "./state.ts";

/** Has an executor prove who it is, and makes it the device's one connection. */
export async function admitDevice(state: HubState, wire: Wire): Promise<void> {
  const hello = await wire.greeting();
  const welcome = agree(hello);
  const { deviceId } = parse<{ deviceId: string }>(hello, shape({ deviceId: deviceIdRule }));
  const challenge = randomBytes(32).toString("base64url");
  wire.greet({ ...welcome, challenge });
  const { signature } = parse<{ signature: string }>(await wire.greeting(), shape({ signature: rules.text }));

  // In turn with a revocation, which would otherwise miss a connection that has just read the record.
  await state.turns.take(deviceId, async () => {
    const { publicKey, revokedAt } = await findDevice(state, deviceId);
    const key = createPublicKey({ format: "jwk", key: { kty: "OKP", crv: "Ed25519", x: publicKey } });
    if (!verify(null, challengeText(deviceId, challenge), key, Buffer.from(signature, "base64url"))) {
      throw failure("auth_failed", `This is not the key with which ${deviceId} was enrolled. Enrol the device again.`);
    }
    if (revokedAt) throw revoked(deviceId);
    // An attempt that its executor has given up must not oust the one that followed it.
    if (wire.reason) return;
    await state.online.disconnect(deviceId, replaced(deviceId));
    wire.greet(welcome);
    wire.watch(state.keepAliveMs);
    state.online.add(deviceId, new Caller(wire), welcome.features);
    state.logger.info(`${deviceId} is online.`);
    void wire.ended.then(({ message }) => state.logger.info(`${deviceId} is offline. ${message}`));
  });
}
