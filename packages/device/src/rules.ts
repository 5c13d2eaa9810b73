import { ConfigError } from "@execenv/core";
import {
  checkOptions,
  expecting,
  isRecord,
  printable,
  type Rule,
  type Rules,
  rules,
  serviceUrl,
  typeName,
} from "@execenv/core/adapter";
import { violation } from "./errors.ts";

const MAX_NAME_LENGTH = 256;
const MAX_PATH_LENGTH = 4096;
const MAX_INVITE_MS = 7 * 24 * 3_600_000;
const httpUrl = serviceUrl("The token is given by itself");

export const optional =
  (rule: Rule): Rule =>
  (value) =>
    value === undefined ? undefined : rule(value);

/** An object with these fields. Others are ignored, since a later release may add some. */
export function shape<T>(fields: Rules<T>): Rule {
  const entries = Object.entries<Rule>(fields);
  return (value) => {
    if (!isRecord(value)) return `must be an object, not ${typeName(value)}`;
    for (const [key, rule] of entries) {
      const problem = rule(value[key]);
      if (problem) return `has a field "${key}" that ${problem}`;
    }
    return undefined;
  };
}

/** A peer's value, or `device.protocol_error`. */
export function parse<T>(value: unknown, rule: Rule): T {
  const problem = rule(value);
  if (problem) throw violation(`a value that ${problem}`);
  return value as T;
}

/** Of an owner, a device, a client or a session. It can be shown as it is. */
export const nameRule: Rule = expecting(
  `text of 1 to ${MAX_NAME_LENGTH} characters, with no control character`,
  (value) =>
    typeof value === "string" && value.trim() !== "" && value.length <= MAX_NAME_LENGTH && printable(value) === value,
);

export const deviceIdRule: Rule = expecting(
  'the id of a device, such as "dev-0123456789abcdef"',
  (value) => typeof value === "string" && /^dev-[0-9a-f]{16}$/.test(value),
);

export const absolutePath: Rule = (value) =>
  rules.path(value) ?? expecting("an absolute path", () => (value as string).startsWith("/"))(value);

/** One that fits into a greeting or a record. */
export const folderRule: Rule = (value) =>
  absolutePath(value) ?? ((value as string).length > MAX_PATH_LENGTH ? "is too long" : undefined);

export const tokenRule: Rule = (value) =>
  rules.text(value) ??
  (/^[!-~]{16,1024}$/.test(value as string) ? undefined : "must be 16 to 1,024 characters of ASCII, with no space");

export const hubUrlRule: Rule = (value) => httpUrl(typeof value === "string" ? asHttp(value) : value);

/** The address of one of a hub's routes. */
export function routeOf(hub: string, route: string): URL {
  return new URL(`${asHttp(hub).replace(/\/+$/, "")}/${route}`);
}

function asHttp(url: string): string {
  return url.replace(/^ws(s?):/i, "http$1:");
}

/** An empty root would put unrelated sessions together. */
export function checkRoot(subject: string, root: unknown, key: string = "rootSessionId"): void {
  const problem = nameRule(root);
  if (!problem) return;
  throw new ConfigError("config.placement_root_invalid", `${subject}: The id of the root session ${problem}.`, {
    key: [key],
  });
}

const inviteRules: Readonly<Record<string, Rule>> = {
  owner: nameRule,
  expiresInMs: (value) =>
    rules.duration(value) ?? (Number(value) > MAX_INVITE_MS ? "must be 7 days at most" : undefined),
};

export function checkInvite(request: unknown): void {
  checkOptions("invite", request, inviteRules, ["owner"]);
}
