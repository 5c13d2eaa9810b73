import { randomBytes } from "node:crypto";
import { failure, type Rules, rules, show } from "@execenv/core/adapter";
import { folderRule, nameRule } from "../rules.ts";
import { type DeviceRecord, hashOf, publicKeyRule } from "./records.ts";
import { describeDevice, type HubState } from "./state.ts";
import type { Device, Invite } from "./types.ts";

/** Crockford's base 32, without the letters that look like digits. */
const ALPHABET = "0123456789ABCDEFGHJKMNPQRSTVWXYZ";
/** 100 bits, so a stolen hash is of no use. */
const CODE_LENGTH = 20;
/** Until then, a late user is told that the code has expired, and not that it is wrong. */
const KEPT_AFTER_EXPIRY_MS = 24 * 3_600_000;

export type Enrolment = Pick<DeviceRecord, "name" | "workspaceRoot" | "publicKey"> & { code: string };

export const enrolmentRules: Rules<Enrolment> = {
  code: rules.text,
  name: nameRule,
  workspaceRoot: folderRule,
  publicKey: publicKeyRule,
};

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

/** The code is spent before the device exists, so no crash and no race lets it enrol two. */
export function enrol(state: HubState, { code, name, workspaceRoot, publicKey }: Enrolment): Promise<Device> {
  const { records, turns, logger } = state;
  const key = keyOf(code);
  return turns.take(key, async () => {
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
