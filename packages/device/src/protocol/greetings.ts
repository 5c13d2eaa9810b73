import { failure, type Rule, rules } from "@execenv/core/adapter";
import { deviceIdRule, nameRule, optional, parse, shape } from "../rules.ts";

/** The versions that this release speaks. */
const VERSIONS: readonly number[] = [1];
export const FEATURES = ["pty", "ports", "withoutSymlinks"] as const;

/** How every dialler starts, in any version. */
interface Hello {
  versions: readonly number[];
  features: readonly string[];
}

/** The hub's last greeting: what was agreed. */
interface Welcome {
  version: number;
  features: readonly string[];
}

/** What an env tells the executor with every call, so that an executor which has started anew needs no more. */
export interface EnvTerms {
  id: string;
  leaseMs: number;
  shell?: string | undefined;
}

/** Where an env wants to go. If it has both, `deviceId` is where the root must be bound. */
export interface Placement {
  deviceId?: string | undefined;
  rootSessionId?: string | undefined;
  sessionId?: string | undefined;
  owner?: string | undefined;
}

export interface EnvRequest {
  env: EnvTerms;
  placement: Placement;
  /** Counts the env's attempts to reconnect, from 0 for its first connect. */
  attempt: number;
}

/** What an env learns of where it went. */
export interface Placed {
  deviceId: string;
  workspaceRoot: string;
}

export const envTermsRule: Rule = shape<EnvTerms>({
  id: nameRule,
  leaseMs: rules.duration,
  shell: optional((value) => rules.path(value) ?? ((value as string).length > 4096 ? "is too long" : undefined)),
});

export const envRequestRule: Rule = shape<EnvRequest>({
  env: envTermsRule,
  placement: shape<Placement>({
    deviceId: optional(deviceIdRule),
    rootSessionId: optional(nameRule),
    sessionId: optional(nameRule),
    owner: optional(nameRule),
  }),
  attempt: rules.integer(0),
});

export const placedRule: Rule = shape<Placed>({ deviceId: deviceIdRule, workspaceRoot: rules.string });

const featuresRule = rules.listOf(rules.string);

export function hello(features: readonly string[]): Hello {
  return { versions: VERSIONS, features };
}

/** The hub's side: the newest version that both speak, and the features that both know. */
export function agree(greeting: unknown): Welcome {
  const { versions } = parse<Hello>(greeting, shape({ versions: rules.listOf(rules.integer(0)) }));
  const version = VERSIONS.findLast((each) => versions.includes(each));
  if (version === undefined) throw unsupported(VERSIONS, versions);
  const { features } = parse<Hello>(greeting, shape({ features: featuresRule }));
  return { version, features: FEATURES.filter((feature) => features.includes(feature)) };
}

/** The dialler's side. */
export function readWelcome(greeting: unknown): Welcome {
  const { version } = parse<Welcome>(greeting, shape({ version: rules.integer(0) }));
  if (!VERSIONS.includes(version)) throw unsupported([version], VERSIONS);
  return parse(greeting, shape({ features: featuresRule }));
}

/** What a device signs. The first line keeps a hub from having it sign anything else. */
export function challengeText(deviceId: string, challenge: string): Buffer {
  return Buffer.from(`execenv device proof 1\n${deviceId}\n${challenge}`);
}

function unsupported(ofHub: readonly number[], ofPeer: readonly number[]): Error {
  const list = (versions: readonly number[]): string => versions.slice(0, 8).join(", ") || "none";
  const message = `The hub speaks version ${list(ofHub)} of the protocol, and its peer ${list(ofPeer)}. Upgrade execenv on the older of the two.`;
  return failure("device.version_unsupported", message);
}
