import type { Logger } from "@execenv/core";
import { commonOptionRules, type OptionsOf, objectOf, type Rule, refine, required, rules } from "@execenv/core/adapter";
import { checkedBy, liveObject } from "@execenv/core/internal";
import { nameRule, tokenRule } from "../rules.ts";
import type { AccessRequest, HubStore } from "./types.ts";

const STORE_METHODS = ["get", "put", "remove", "keys"] as const;

const clientRules = {
  /** Shown to `authorize`, the log and the device's owner. Two tokens may share a name, as during a rotation. */
  name: required(nameRule),
  /** At least 16 characters. */
  token: required(tokenRule),
  /** Restricts the client to this owner's devices. */
  owner: nameRule,
  /** Allows the client to invite and revoke devices. */
  admin: rules.boolean,
};

/** A program that may use the hub through its URL. */
export interface HubClient extends OptionsOf<typeof clientRules> {}

const customStoreRule = liveObject<HubStore>(`a folder, or an object with ${STORE_METHODS.join(", ")}`, (value) =>
  STORE_METHODS.every((name) => typeof (value as Partial<HubStore> | null)?.[name] === "function"),
);
const storeRule = checkedBy(rules.anyOf(rules.path, customStoreRule), (value) =>
  typeof value === "string" ? rules.path(value) : customStoreRule(value),
);

export const hubOptionRules = {
  /** A folder, which is created if it is missing and locked until `close`, or a store of your own. */
  store: required(storeRule),
  /** The programs that may use the hub's URL. Without any, only this process can use the hub. */
  clients: refine(rules.listOf<HubClient>(objectOf(clientRules)), (clients) =>
    new Set(clients.map(({ token }) => token)).size < clients.length ? "has one token twice" : undefined,
  ),
  /** Called after the hub's own checks have passed. Access is denied unless it returns `true`. */
  authorize: rules.callback as Rule<(request: AccessRequest) => boolean | Promise<boolean>>,
  /** Accepts unencrypted connections from other machines, because a proxy in front of the hub terminates TLS. */
  behindTlsProxy: rules.boolean,
  /** How often devices are pinged: every 10 s by default. A device is offline after three intervals without data. */
  keepAliveMs: rules.duration,
  /** The limit on connections of devices and envs together. 10,000 by default. */
  maxConnections: rules.integer(1),
  /** Without a logger, nothing is logged. */
  logger: commonOptionRules.logger as Rule<Logger>,
};

/** Options of {@link createHub}. */
export interface HubOptions extends OptionsOf<typeof hubOptionRules> {}
