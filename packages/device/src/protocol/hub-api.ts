// The bodies of the hub's HTTP requests and responses.
import { type OptionsOf, type Rule, refine, required, rules } from "@execenv/core/adapter";
import { structOf, type ValueOf } from "@execenv/core/internal";
import { deviceIdRule, folderRule, nameRule, publicKeyRule } from "../rules.ts";

const MAX_INVITE_MS = 7 * 24 * 3_600_000;

export const deviceRule = structOf({
  id: deviceIdRule,
  /** The name that the machine gave at enrolment. It need not be unique, and contains no control character. */
  name: nameRule,
  owner: nameRule,
  workspaceRoot: rules.string,
  /** In ISO 8601. */
  enrolledAt: nameRule,
  status: nameRule as Rule<"online" | "offline" | "revoked">,
});

/** An enrolled machine. */
export interface Device extends ValueOf<typeof deviceRule> {}

export const deviceListRule = structOf({
  devices: rules.listOf(deviceRule) as Rule<Device[]>,
  /** The ids of device records that cannot be read. `revoke` removes such a record. */
  damaged: rules.listOf(rules.string) as Rule<string[]>,
});

/** The result of `listDevices`. */
export interface DeviceList extends ValueOf<typeof deviceListRule> {}

export const inviteRequestRules = {
  owner: required(nameRule),
  expiresInMs: refine(rules.duration, (ms) => (ms > MAX_INVITE_MS ? "must be 7 days at most" : undefined)),
};
export type InviteRequest = OptionsOf<typeof inviteRequestRules>;

export const inviteRule = structOf({
  code: nameRule,
  /** In ISO 8601. */
  expiresAt: nameRule,
});

/** A code that enrols one device. The hub stores only its hash. */
export interface Invite extends ValueOf<typeof inviteRule> {}

export const enrolmentRule = structOf({
  code: rules.text,
  name: nameRule,
  workspaceRoot: folderRule,
  publicKey: publicKeyRule,
});
export type Enrolment = ValueOf<typeof enrolmentRule>;
