import { isIPv6 } from "node:net";

/** A parsed `[user@]host[:port]`, before the SSH configuration is applied. */
export interface Destination {
  host: string;
  user?: string | undefined;
  port?: number | undefined;
}

const HOST = /^[\p{L}\p{N}_.][\p{L}\p{N}_.+=/%~#^*?!:-]*$/u;
const USER = /^[^\p{Cc}:]+$/u;

/** Parses `[ssh://][user@]host[:port]`. IPv6 needs brackets only before a port. An alias may contain a colon. */
export function parseDestination(text: string): Destination | undefined {
  const [, user, address = ""] = /^(?:ssh:\/\/)?(?:(.*)@)?([^@]*)$/s.exec(text) ?? [];
  if (user !== undefined && !USER.test(user)) return undefined;
  if (isIPv6(address)) return { host: address, user };
  const [, bracketed, plain, digits] = /^(?:\[(.+)\]|(.+?))(?::(\d+))?$/.exec(address) ?? [];
  const host = bracketed ?? plain ?? "";
  const port = digits === undefined ? undefined : parsePort(digits);
  if (digits !== undefined && port === undefined) return undefined;
  return HOST.test(host) || isIPv6(host) ? { host, user, port } : undefined;
}

export function parsePort(text: string): number | undefined {
  return /^\d+$/.test(text) && Number(text) >= 1 && Number(text) <= 65_535 ? Number(text) : undefined;
}
