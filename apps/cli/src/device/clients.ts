import { printable } from "@execenv/core/adapter";
import type { HubClient } from "@execenv/device";
import { hubToken } from "./settings.ts";

/** The client name that all tokens in `EXECENV_HUB_CLIENT_TOKENS` share. */
export const UNNAMED_CLIENT = "client";
const ADMIN = "admin";
const EVERY_OWNER = "*";
const MIN_TOKEN_LENGTH = 16;

/** Reads the hub's clients from variables. Errors name an entry by position, since any part of it may be a token. */
export function readClients(): HubClient[] {
  const { EXECENV_HUB_CLIENTS: named = "", EXECENV_HUB_CLIENT_TOKENS: bare = "" } = process.env;
  const entries = named.split(/[,\n]/).filter((entry) => entry.trim() !== "");
  const tokens = bare.split(/[\s,]+/).filter(Boolean);
  const clients = new Map<string, HubClient>([
    ["EXECENV_HUB_TOKEN", { name: ADMIN, token: hubToken(), admin: true }],
    ...tokens.map(
      (token, index) => [describeEntry("EXECENV_HUB_CLIENT_TOKENS", index), { name: UNNAMED_CLIENT, token }] as const,
    ),
  ]);
  for (const [index, entry] of entries.entries()) {
    const source = describeEntry("EXECENV_HUB_CLIENTS", index);
    clients.set(source, parseClient(entry, source));
  }

  const sourcesByToken = new Map<string, string>();
  for (const [source, { token }] of clients) {
    if (token.length < MIN_TOKEN_LENGTH || /[^!-~]/.test(token)) {
      throw new Error(`The token in ${source} needs ${MIN_TOKEN_LENGTH} characters or more, of ASCII with no space.`);
    }
    const earlier = sourcesByToken.get(token);
    if (earlier) throw new Error(`The token in ${source} is also in ${earlier}. Keep one.`);
    sourcesByToken.set(token, source);
  }
  return [...clients.values()];
}

function describeEntry(variable: string, index: number): string {
  return `entry ${index + 1} of ${variable}`;
}

/** Parses NAME:OWNER:TOKEN. Only the owner may contain colons. */
function parseClient(entry: string, source: string): HubClient {
  const [, name = "", owner = "", token = ""] =
    /^([^:]*):(.*):([^:]*)$/.exec(entry.trim())?.map((part) => part.trim()) ?? [];
  if (name === "" || owner === "" || printable(name + owner) !== name + owner) {
    throw new Error(`Write ${source} as NAME:OWNER:TOKEN, with ${EVERY_OWNER} as the owner to reach every device.`);
  }
  if (name === ADMIN || name === UNNAMED_CLIENT) {
    throw new Error(`Choose another name in ${source}: "${ADMIN}" and "${UNNAMED_CLIENT}" are taken.`);
  }
  return { name, token, owner: owner === EVERY_OWNER ? undefined : owner };
}
