import { checkOptions, commonOptionRules, expecting, objectOf, type Rules, rules } from "@execenv/core/adapter";
import { nameRule, tokenRule } from "../rules.ts";
import type { HubClient, HubOptions, HubStore } from "./types.ts";

const STORE_METHODS = ["get", "put", "remove", "keys"] as const;

const clientRules: Rules<HubClient> = { name: nameRule, token: tokenRule, owner: nameRule, admin: rules.boolean };
const clientsRule = rules.listOf(objectOf(clientRules, ["name", "token"]));

const storeRule = expecting(`a folder, or an object with ${STORE_METHODS.join(", ")}`, (value) =>
  STORE_METHODS.every((name) => typeof (value as Partial<HubStore> | null)?.[name] === "function"),
);

const hubOptionRules: Rules<HubOptions> = {
  store: (value) => (typeof value === "string" ? rules.path(value) : storeRule(value)),
  clients: (value) => clientsRule(value) ?? sharedToken(value as HubClient[]),
  authorize: rules.callback,
  behindTlsProxy: rules.boolean,
  keepAliveMs: rules.duration,
  maxConnections: rules.integer(1),
  logger: commonOptionRules.logger,
};

export function checkHubOptions(options: HubOptions): void {
  checkOptions("createHub", options, hubOptionRules, ["store"]);
}

function sharedToken(clients: readonly HubClient[]): string | undefined {
  return new Set(clients.map(({ token }) => token)).size < clients.length ? "has one token twice" : undefined;
}
