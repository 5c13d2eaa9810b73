import type { CommonOptions } from "@execenv/core";
import { checkOptions, commonOptionRules, type OptionsOf, type Rule, refine, rules } from "@execenv/core/adapter";
import { annotated } from "@execenv/core/internal";
import { labelsRule } from "@execenv/posix/sandbox";
import { accessRules, invalidOption } from "./access.ts";

/** Refuses an API key in the wrong option, since errors show the values of other options. */
const notAKey = refine(rules.text, (text) =>
  /^e2b_[\da-f]{40}$/.test(text) ? 'is an API key, which goes in "apiKey"' : undefined,
);

/** The id becomes part of a host name, a path and a header. */
export const sandboxIdRule: Rule<string> = refine(notAKey, (id) =>
  /^[a-z\d]+(-[a-z\d]+)?$/.test(id) ? undefined : "must be an id, of lower-case letters and digits",
);

/** The options that cannot be used with `sandboxId`. */
const newSandboxRules = {
  /** Creates a sandbox from the template with this name or id. `base` by default. */
  template: notAKey,
  /** A new sandbox's metadata, in addition to the metadata that records its owner. */
  labels: labelsRule,
  /** Gives a new sandbox no access to the internet. */
  network: annotated(rules.oneOf("none"), { falseMeans: "none" }),
  /** Lets anyone who knows a new sandbox's id reach its ports, including ports on loopback. False by default. */
  publicPorts: rules.boolean,
};

export const e2bOptionRules = {
  ...commonOptionRules,
  ...accessRules,
  ...newSandboxRules,
  /** Attaches to this sandbox, resuming it if it is paused, and never kills it. */
  sandboxId: sandboxIdRule,
  /**
   * How far ahead the sandbox's deadline is kept while the env is open, and so how long the sandbox outlives a client
   * that has died. A later deadline is never shortened. By default it follows `leaseMs`.
   */
  lifetimeMs: rules.duration,
  /** The time between keep-alive messages on an idle stream, in whole seconds: 15 s by default. After three are missed, the stream is closed. */
  keepAliveMs: rules.duration,
};

/** Options of {@link createE2bEnv}. */
export interface E2bOptions extends CommonOptions, OptionsOf<typeof accessRules>, OptionsOf<typeof e2bOptionRules> {}

/** Throws a `ConfigError` for options that cannot work. */
export function checkE2bOptions(options: E2bOptions): void {
  checkOptions("createE2bEnv", options, e2bOptionRules);
  if (options.sandboxId === undefined) return;
  if (options.resume) throw invalidOption("resume", 'Give "sandboxId" or "resume", not both');
  const misplaced = Object.entries(options).find(([key, value]) => value !== undefined && key in newSandboxRules)?.[0];
  if (misplaced === undefined) return;
  const problem = 'is for a new sandbox, and cannot go with "sandboxId", which attaches to an existing one';
  throw invalidOption(misplaced, `Option "${misplaced}" ${problem}`);
}
