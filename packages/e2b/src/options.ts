import { type CommonOptions, ConfigError } from "@execenv/core";
import { checkOptions, commonOptionRules, type Rule, type Rules, rules } from "@execenv/core/adapter";
import { labelsRule } from "@execenv/posix/sandbox";
import { accessRules } from "./access.ts";

/** Options of {@link createE2bEnv}. */
export interface E2bOptions extends CommonOptions {
  /** Creates a sandbox from the template with this name or id. `base` by default. */
  template?: string | undefined;
  /** Attaches to this sandbox, resuming it if it is paused, and never kills it. */
  sandboxId?: string | undefined;
  /** `$E2B_API_KEY` by default. One of the two is required. */
  apiKey?: string | undefined;
  /** Where E2B is. By default `$E2B_DOMAIN`, or else E2B's own cloud. */
  domain?: string | undefined;
  /** The API, if it is not `api.` of the domain. `$E2B_API_URL` by default. HTTPS, except on loopback. */
  apiUrl?: string | undefined;
  /** The way into sandboxes, if it is not under the domain. `$E2B_SANDBOX_URL` by default. HTTPS, except on loopback. */
  sandboxUrl?: string | undefined;
  /** A new sandbox's metadata, added to that which says who owns it. */
  labels?: Readonly<Record<string, string>> | undefined;
  /** Gives a new sandbox no access to the internet. */
  network?: "none" | undefined;
  /** Lets anyone who knows a new sandbox's id reach its ports, also those on loopback. False by default. */
  publicPorts?: boolean | undefined;
  /**
   * How far ahead the sandbox's deadline is kept while the env is open, and so how long the sandbox outlives a client
   * that has died. A later deadline is never shortened. By default it follows `leaseMs`.
   */
  lifetimeMs?: number | undefined;
  /** The time between signs of life on a quiet stream, in whole seconds. Three missed ones lose it. 15 s by default. */
  keepAliveMs?: number | undefined;
}

/** A key in the wrong place would be shown in errors. */
const notAKey: Rule = (value) =>
  rules.text(value) ??
  (/^e2b_[\da-f]{40}$/.test(value as string) ? 'is an API key, which goes in "apiKey"' : undefined);

/** It becomes part of a host name, a path and a header. */
export const sandboxIdRule: Rule = (value) =>
  notAKey(value) ??
  (/^[a-z\d]+(-[a-z\d]+)?$/.test(value as string) ? undefined : "must be an id, of lower-case letters and digits");

const newSandboxRules = {
  template: notAKey,
  labels: labelsRule,
  network: rules.oneOf("none"),
  publicPorts: rules.boolean,
} satisfies Partial<Rules<E2bOptions>>;

export const e2bOptionRules: Rules<E2bOptions> = {
  ...commonOptionRules,
  ...accessRules,
  ...newSandboxRules,
  sandboxId: sandboxIdRule,
  lifetimeMs: rules.duration,
  keepAliveMs: rules.duration,
};

/** Throws a `ConfigError` for options that cannot work. */
export function checkE2bOptions(options: E2bOptions): void {
  checkOptions("createE2bEnv", options, e2bOptionRules);
  if (options.sandboxId === undefined) return;
  if (options.resume) {
    throw new ConfigError("config.invalid", 'createE2bEnv: Give "sandboxId" or "resume", not both.', {
      key: ["resume"],
    });
  }
  const unfit = Object.entries(options).find(([key, value]) => value !== undefined && key in newSandboxRules)?.[0];
  if (unfit === undefined) return;
  const problem = 'is for a new sandbox, and cannot go with "sandboxId", which attaches to an existing one';
  throw new ConfigError("config.invalid", `createE2bEnv: Option "${unfit}" ${problem}.`, { key: [unfit] });
}
