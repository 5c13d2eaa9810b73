import { type CommonOptions, ConfigError, type EnvHandle } from "@execenv/core";
import { checkOptions, commonOptionRules, type Rule, type Rules, rules, typeName } from "@execenv/core/adapter";
import { optional, structOf } from "@execenv/core/internal";
import type { Hub } from "../hub/types.ts";
import type { Placement } from "../protocol/greetings.ts";
import { ROUTER } from "../route.ts";
import { absolutePath, checkRoot, deviceIdRule, hubUrlRule, nameRule, tokenRule } from "../rules.ts";

/** Options of {@link createDeviceEnv}. It needs a session, a `deviceId` or a handle in `resume`. */
export interface DeviceOptions extends CommonOptions {
  /** A hub of this process, or the URL of one. */
  hub: Hub | string;
  /** With a URL: the token of one of the hub's `clients`. */
  token?: string | undefined;
  /** The session that the env works for. It is its own root, unless `rootSessionId` is given. */
  sessionId?: string | undefined;
  /** The session whose binding decides where the env goes. */
  rootSessionId?: string | undefined;
  /** The session's working folder, which must be absolute. It is the default `cwd`, and anchors a relative one. */
  sessionCwd?: string | undefined;
  /** That of the session's parent, for a session that has none. Without either, it is the device's `workspaceRoot`. */
  parentCwd?: string | undefined;
  /** Goes to this device. Beside a session, it is where that must be bound. */
  deviceId?: string | undefined;
  /** Whom the env works for. Another owner's device is `policy_denied`. */
  owner?: string | undefined;
  /** How often the hub is pinged: every 10 s by default. After three silent intervals, calls in flight fail. */
  keepAliveMs?: number | undefined;
}

const SUBJECT = "createDeviceEnv";

const hubRule: Rule = (value) => {
  if (typeof value === "string") return hubUrlRule(value);
  return ROUTER in Object(value) ? undefined : `must be a URL or what createHub gives, not ${typeName(value)}`;
};

const deviceOptionRules: Rules<DeviceOptions> = {
  ...commonOptionRules,
  hub: hubRule,
  token: tokenRule,
  sessionId: rules.string,
  rootSessionId: rules.string,
  sessionCwd: rules.string,
  parentCwd: rules.string,
  deviceId: deviceIdRule,
  owner: nameRule,
  keepAliveMs: rules.duration,
};

const handleRule = structOf({ deviceId: deviceIdRule, rootSessionId: optional(nameRule) });

export function checkDeviceOptions(options: DeviceOptions): void {
  checkOptions(SUBJECT, options, deviceOptionRules, ["hub"]);
  const { hub, token, sessionId, rootSessionId, deviceId, resume } = options;
  if (typeof hub === "string" && token === undefined) throw invalid("token", 'A hub\'s URL needs a "token".');
  if (typeof hub !== "string" && token !== undefined) throw invalid("token", 'A hub object takes no "token".');
  if (rootSessionId !== undefined) checkRoot(SUBJECT, rootSessionId);
  else if (sessionId !== undefined) checkRoot(SUBJECT, sessionId, "sessionId");
  else if (!deviceId && !resume) throw invalid("sessionId", 'Say where the env goes, with "sessionId" or "deviceId".');
  checkOptions(SUBJECT, { sessionId }, { sessionId: nameRule });
}

/** The session's folder, else its parent's. A relative one has no meaning, since the device may change. */
export function sessionFolder({ sessionCwd, parentCwd }: DeviceOptions): string | undefined {
  const folder = sessionCwd ?? parentCwd;
  const problem = folder === undefined ? undefined : absolutePath(folder);
  if (!problem) return folder;
  const key = sessionCwd === undefined ? "parentCwd" : "sessionCwd";
  throw new ConfigError("config.device_cwd_invalid", `${SUBJECT}: Option "${key}" ${problem}.`, { key: [key] });
}

/** A handle's kind and version have been checked by now. */
export function placementOf({
  sessionId,
  rootSessionId = sessionId,
  deviceId,
  owner,
  resume,
}: DeviceOptions): Placement {
  const problem = resume && handleRule(resume);
  if (problem) throw invalid("resume", `Option "resume" ${problem}.`);
  const resumed = resume as (EnvHandle & Placement) | undefined;
  if (resumed && deviceId !== undefined && deviceId !== resumed.deviceId) {
    throw invalid(
      "resume",
      `Option "resume" is a handle on ${resumed.deviceId}, and "deviceId" is ${deviceId}. Give one.`,
    );
  }
  return {
    sessionId,
    owner,
    rootSessionId: rootSessionId ?? resumed?.rootSessionId,
    deviceId: resumed?.deviceId ?? deviceId,
  };
}

function invalid(key: string, problem: string): ConfigError {
  return new ConfigError("config.invalid", `${SUBJECT}: ${problem}`, { key: [key] });
}
