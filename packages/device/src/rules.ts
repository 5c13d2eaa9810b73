import { ConfigError } from "@execenv/core";
import { checkOptions, expecting, printable, type Rule, refine, rules, serviceUrl, show } from "@execenv/core/adapter";
import { checkedBy, withExplanation } from "@execenv/core/internal";
import { protocolError } from "./errors.ts";

const MAX_NAME_LENGTH = 256;
const MAX_PATH_LENGTH = 4096;
const httpUrl = serviceUrl("The token is given by itself");

/** Validates a value from a peer, and throws `device.protocol_error` if it is invalid. */
export function parse<T>(value: unknown, rule: Rule<T>): T {
  const problem = rule(value);
  if (problem) throw protocolError(`a value that ${problem}`);
  return value as T;
}

/** The rule of a string that passes `test`. Its message shows the value, so do not use it for secrets. */
export function stringRule(description: string, test: (text: string) => boolean): Rule<string> {
  const check = expecting(description, (value) => typeof value === "string" && test(value));
  return checkedBy(rules.string, check);
}

/** The name of an owner, a device, a client or a session. A valid name is safe to print without escaping. */
export const nameRule = stringRule(
  `text of 1 to ${MAX_NAME_LENGTH} characters, with no control character`,
  (text) => text.trim() !== "" && text.length <= MAX_NAME_LENGTH && printable(text) === text,
);

export const deviceIdRule = stringRule('the id of a device, such as "dev-0123456789abcdef"', (text) =>
  /^dev-[0-9a-f]{16}$/.test(text),
);

export const publicKeyRule = stringRule("an Ed25519 key", (text) => /^[\w-]{43}$/.test(text));

export const absolutePath = refine(rules.path, (path) =>
  path.startsWith("/") ? undefined : `must be an absolute path, not ${show(path)}`,
);

/** Limits a path's length, so that it fits in a handshake message or a record. */
export function shortPath(rule: Rule<string>): Rule<string> {
  return refine(rule, (path) => (path.length > MAX_PATH_LENGTH ? "is too long" : undefined));
}

export const folderRule = shortPath(absolutePath);

export const tokenRule = refine(rules.text, (token) =>
  /^[!-~]{16,1024}$/.test(token) ? undefined : "must be 16 to 1,024 characters of ASCII, with no space",
);

export const hubUrlRule = checkedBy(httpUrl, (value) => httpUrl(typeof value === "string" ? asHttp(value) : value));

/** The URL of one of a hub's endpoints, such as `v1/enroll`. */
export function endpointUrl(hub: string, endpoint: string): URL {
  return new URL(`${asHttp(hub).replace(/\/+$/, "")}/${endpoint}`);
}

function asHttp(url: string): string {
  return url.replace(/^ws(s?):/i, "http$1:");
}

/** Validates the id of a root session. An empty id would bind unrelated sessions to the same device. */
export function checkRoot(subject: string, root: unknown, key: string = "rootSessionId"): void {
  const problem = nameRule(root);
  if (!problem) return;
  const message = `${subject}: The id of the root session ${problem}.`;
  throw withExplanation(new ConfigError("config.placement_root_invalid", message, { key: [key] }), problem);
}

export function checkDeviceId(subject: string, deviceId: string): void {
  checkOptions(subject, { deviceId }, { deviceId: deviceIdRule }, ["deviceId"]);
}
