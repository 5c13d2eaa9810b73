import { randomBytes } from "node:crypto";
import { failure, show } from "@execenv/core/adapter";
import type { Device, Enrolment, Invite } from "../protocol/hub-api.ts";
import { hashOf } from "./records.ts";
import { describeDevice, type HubState } from "./state.ts";

/** Crockford's base 32, which leaves out letters that look like digits. */
const ALPHABET = "0123456789ABCDEFGHJKMNPQRSTVWXYZ";
/** 20 characters are 100 bits, too many to recover a code from its stored hash by brute force. */
const CODE_LENGTH = 20;
/** An expired invite is kept this long, so that its code is reported as expired and not as wrong. */
const KEPT_AFTER_EXPIRY_MS = 24 * 3_600_000;

export async function createInvite({ records }: HubState, owner: string, expiresInMs: number): Promise<Invite> {
  const letters = [...randomBytes(CODE_LENGTH)].map((byte) => ALPHABET[byte % ALPHABET.length]).join("");
  const code = letters.replace(/(.{5})(?=.)/g, "$1-");
  const expiresAt = new Date(Date.now() + expiresInMs).toISOString();
  await records.put("invites", keyOf(code), { owner, expiresAt });
  return { code, expiresAt };
}

export async function removeOldInvites({ records }: HubState): Promise<void> {
  for (const key of await records.keys("invites")) {
    const invite = await records.get("invites", key).catch(() => undefined);
    if (invite && Date.parse(invite.expiresAt) + KEPT_AFTER_EXPIRY_MS < Date.now())
      await records.remove("invites", key);
  }
}

/** Deletes the invite before creating the device, so that no crash or race lets one code enrol two devices. */
export function enrol(state: HubState, { code, name, workspaceRoot, publicKey }: Enrolment): Promise<Device> {
  const { records, locks, logger } = state;
  const key = keyOf(code);
  return locks.run(key, async () => {
    const invite = await records.get("invites", key);
    if (invite && Date.parse(invite.expiresAt) <= Date.now()) {
      throw failure("device.code_expired", `The code expired at ${invite.expiresAt}. Ask for a new one.`);
    }
    if (!invite || !(await records.remove("invites", key))) {
      throw failure("device.code_invalid", "The code is wrong, or has been used. Check it, or ask for a new one.");
    }
    const id = `dev-${randomBytes(8).toString("hex")}`;
    const record = { id, name, owner: invite.owner, workspaceRoot, publicKey, enrolledAt: new Date().toISOString() };
    await records.put("devices", id, record);
    logger.info(`Enrolled ${id}, ${show(name)} of ${show(invite.owner)}.`);
    return describeDevice(state, record);
  });
}

function keyOf(code: string): string {
  return hashOf(code.replace(/[\s-]/g, "").toUpperCase());
}
