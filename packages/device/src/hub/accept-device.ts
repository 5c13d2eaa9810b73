import { createPublicKey, randomBytes, verify } from "node:crypto";
import { failure, rules } from "@execenv/core/adapter";
import { structOf } from "@execenv/core/internal";
import { challengeText, negotiate } from "../protocol/greetings.ts";
import { Caller } from "../protocol/multiplexer.ts";
import type { PeerSocket } from "../protocol/peer-socket.ts";
import { deviceIdRule, parse } from "../rules.ts";
import { replaced, revoked } from "./errors.ts";
import { findDevice, type HubState } from "./state.ts";

/** Authenticates an executor by a signed challenge, and makes this the device's only connection. */
export async function acceptDevice(state: HubState, peer: PeerSocket): Promise<void> {
  const hello = await peer.readGreeting();
  const welcome = negotiate(hello);
  const { deviceId } = parse(hello, structOf({ deviceId: deviceIdRule }));
  const challenge = randomBytes(32).toString("base64url");
  peer.sendGreeting({ ...welcome, challenge });
  const { signature } = parse(await peer.readGreeting(), structOf({ signature: rules.text }));

  // Hold the device's lock, or a concurrent revocation could miss a connection that has just read the record.
  await state.locks.run(deviceId, async () => {
    const { publicKey, revokedAt } = await findDevice(state, deviceId);
    const key = createPublicKey({ format: "jwk", key: { kty: "OKP", crv: "Ed25519", x: publicKey } });
    if (!verify(null, challengeText(deviceId, challenge), key, Buffer.from(signature, "base64url"))) {
      throw failure("auth_failed", `This is not the key with which ${deviceId} was enrolled. Enrol the device again.`);
    }
    if (revokedAt) throw revoked(deviceId);
    // If the executor has already abandoned this connection, it must not replace the executor's newer one.
    if (peer.endReason) return;
    await state.online.disconnect(deviceId, replaced(deviceId));
    peer.sendGreeting(welcome);
    peer.startKeepAlive(state.keepAliveMs);
    state.online.add(deviceId, new Caller(peer), welcome.features);
    state.logger.info(`${deviceId} is online.`);
    void peer.ended.then(({ message }) => state.logger.info(`${deviceId} is offline. ${message}`));
  });
}
