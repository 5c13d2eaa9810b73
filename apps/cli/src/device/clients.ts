import { printable } from "@execenv/core/adapter";
import type { HubClient } from "@execenv/device";
import { hubToken } from "./settings.ts";

/** The name of every token in `EXECENV_HUB_CLIENT_TOKENS`. */
export const UNNAMED_CLIENT = "client";
const ADMIN = "admin";
const EVERY_OWNER = "*";
const MIN_TOKEN_LENGTH = 16;

/** The hub's clients, from the environment. An error names an entry by its position, since any part may be a token. */
export function readClients(): HubClient[] {
  const { EXECENV_HUB_CLIENTS: named = "", EXECENV_HUB_CLIENT_TOKENS: bare = "" } = process.env;
  const entries = named.split(/[,\n]/).filter((entry) => entry.trim() !== "");
  const tokens = bare.split(/[\s,]+/).filter(Boolean);
  const clients = new Map<string, HubClient>([
    ["EXECENV_HUB_TOKEN", { name: ADMIN, token: hubToken(), admin: true }],
    ...tokens.map(
      (token, index) => [placeOf("EXECENV_HUB_CLIENT_TOKENS", index), { name: UNNAMED_CLIENT, token }] as const,
    ),
  ]);
  for (const [index, entry] of entries.entries()) {
    const place = placeOf("EXECENV_HUB_CLIENTS", index);
    clients.set(place, parseClient(entry, place));
  }

  const placesByToken = new Map<string, string>();
  for (const [place, { token }] of clients) {
    if (token.length < MIN_TOKEN_LENGTH || /[^!-~]/.test(token)) {
      throw new Error(`The token in ${place} needs ${MIN_TOKEN_LENGTH} characters or more, of ASCII with no space.`);
    }
    const earlier = placesByToken.get(token);
    if (earlier) throw new Error(`The token in ${place} is also in ${earlier}. Keep one.`);
    placesByToken.set(token, place);
  }
  return [...clients.values()];
}

function placeOf(variable: string, index: number): string {
  return `entry ${index + 1} of ${variable}`;
}

/** An owner may hold colons. A name or a token may not. */
function parseClient(entry: string, place: string): HubClient {
  const [, name = "", owner = "", token = ""] =
    /^([^:]*):(.*):([^:]*)$/.exec(entry.trim())?.map((part) => part.trim()) ?? [];
  if (name === "" || owner === "" || printable(name + owner) !== name + owner) {
    throw new Error(`Write ${place} as NAME:OWNER:TOKEN, with ${EVERY_OWNER} as the owner to reach every device.`);
  }
  if (name === ADMIN || name === UNNAMED_CLIENT) {
    throw new Error(`Choose another name in ${place}: "${ADMIN}" and "${UNNAMED_CLIENT}" are taken.`);
  }
  return { name, token, owner: owner === EVERY_OWNER ? undefined : owner };
}
