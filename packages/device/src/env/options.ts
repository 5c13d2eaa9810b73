import { type CommonOptions, ConfigError, type EnvHandle } from "@execenv/core";
import { checkOptions, commonOptionRules, type OptionsOf, required, rules, typeName } from "@execenv/core/adapter";
import { checkedBy, liveObject, optional, secret, structOf } from "@execenv/core/internal";
import type { Hub } from "../hub/types.ts";
import type { Placement } from "../protocol/greetings.ts";
import { ROUTER } from "../route.ts";
import { absolutePath, checkRoot, deviceIdRule, hubUrlRule, nameRule, tokenRule } from "../rules.ts";

const SUBJECT = "createDeviceEnv";

const hubRule = checkedBy(rules.anyOf(rules.text, liveObject<Hub>()), (value) => {
  if (typeof value === "string") return hubUrlRule(value);
  return ROUTER in Object(value) ? undefined : `must be a URL or what createHub gives, not ${typeName(value)}`;
});

export const deviceOptionRules = {
  ...commonOptionRules,
  /** A hub in this process, or the URL of a hub. */
  hub: required(hubRule),
  /** With a URL: the token of one of the hub's `clients`. */
  token: secret(checkedBy(rules.text, tokenRule)),
  /** The session that the env works for. It is also the root session, unless `rootSessionId` is given. */
  sessionId: rules.string,
  /** The root session. The env uses the device that this session is bound to. */
  rootSessionId: rules.string,
  /** The session's working folder, which must be absolute. It is the default `cwd`, and a relative `cwd` starts there. */
  sessionCwd: rules.string,
  /** Used if `sessionCwd` is absent: the folder of the agent that started this one. Without either, `workspaceRoot`. */
  parentCwd: rules.string,
  /** The device to use. If a session is given too, the session must be bound to this device. */
  deviceId: checkedBy(rules.text, deviceIdRule),
  /** The owner that the env works for. Another owner's device is `policy_denied`. */
  owner: checkedBy(rules.text, nameRule),
  /** How often the hub is pinged: every 10 s by default. After three intervals without a response, pending calls fail. */
  keepAliveMs: rules.duration,
};

/** Options of {@link createDeviceEnv}. It needs a session, a `deviceId` or a handle in `resume`. */
export interface DeviceOptions extends CommonOptions, OptionsOf<typeof deviceOptionRules> {}

const handleRule = structOf({ deviceId: deviceIdRule, rootSessionId: optional(nameRule) });

export function checkDeviceOptions(options: DeviceOptions): void {
  checkOptions(SUBJECT, options, deviceOptionRules);
  const { hub, token, sessionId, rootSessionId, deviceId, resume } = options;
  if (typeof hub === "string" && token === undefined) throw invalid("token", 'A hub\'s URL needs a "token".');
  if (typeof hub !== "string" && token !== undefined) throw invalid("token", 'A hub object takes no "token".');
  if (rootSessionId !== undefined) checkRoot(SUBJECT, rootSessionId);
  else if (sessionId !== undefined) checkRoot(SUBJECT, sessionId, "sessionId");
  else if (!deviceId && !resume) throw invalid("sessionId", 'Say where the env goes, with "sessionId" or "deviceId".');
  checkOptions(SUBJECT, { sessionId }, { sessionId: nameRule });
}

/** The session's folder, or else its parent's. It must be absolute, since the session may move to another device. */
export function sessionFolder({ sessionCwd, parentCwd }: DeviceOptions): string | undefined {
  const folder = sessionCwd ?? parentCwd;
  const problem = folder === undefined ? undefined : absolutePath(folder);
  if (!problem) return folder;
  const key = sessionCwd === undefined ? "parentCwd" : "sessionCwd";
  throw new ConfigError("config.device_cwd_invalid", `${SUBJECT}: Option "${key}" ${problem}.`, { key: [key] });
}

/** Which device the env asks the hub for. The caller has already checked the kind and the version of `resume`. */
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
