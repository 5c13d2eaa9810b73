import { ConfigError } from "@execenv/core";
import { checkOptions, type Rule, type Rules, rules, show, typeName } from "@execenv/core/adapter";
import { patternProblem } from "./pattern.ts";

/**
 * What a guarded env may do. Paths are the target's: a relative one starts at `cwd`, and `~` is `homeDir`. In `deny`
 * and `readOnly`, `*` and `?` match within a name and `**` any number of folders. A rule covers all below its match.
 */
export interface Policy {
  /** Path rules do not bind commands: with `allow`, a command can do all that they forbid. Ports go with it. */
  commands: "allow" | "deny";
  /** The only folders or files that may be used. Without it, any may. */
  roots?: readonly string[] | undefined;
  /** What may be neither seen nor changed, even inside a root. */
  deny?: readonly string[] | undefined;
  /** What may not be changed, or `true` for everything. It opens nothing outside the roots. */
  readOnly?: boolean | readonly string[] | undefined;
  /** Work on an env without `withoutSymlinks`, where a link that appears during a call can lead it elsewhere. */
  checkThenAct?: boolean | undefined;
}

/** A shell would expand these. Taken as they read, they would protect nothing. */
const path: Rule = (value) =>
  rules.path(value) ??
  (/^(~[^/\\]|\$)/.test(value as string)
    ? 'is not expanded: only "~" alone stands for the home. Write the path, or "./" before such a name'
    : undefined);
const root: Rule = (value) =>
  path(value) ??
  ((value as string).includes("*") ? "must be a path, not a pattern; a root covers all below it" : undefined);
const pattern: Rule = (value) => path(value) ?? patternProblem(value as string);
const list = rules.listOf(() => undefined);
const entryRules = { roots: root, deny: pattern, readOnly: pattern };

const policyRules: Rules<Policy> = {
  commands: rules.oneOf("allow", "deny"),
  roots: list,
  deny: list,
  readOnly: (value) =>
    typeof value === "boolean" || Array.isArray(value)
      ? undefined
      : `must be true, false or a list, not ${typeName(value)}`,
  checkThenAct: rules.boolean,
};

/** Throws the `ConfigError` that `guardEnv` would, for a policy that is read before there is an env. */
export function checkPolicy(policy: unknown): asserts policy is Policy {
  checkOptions("guardEnv", policy, policyRules, ["commands"]);
  // Entry by entry, so that the error's key leads to the one at fault.
  for (const [name, rule] of Object.entries(entryRules)) {
    const entries = (policy as Record<string, unknown>)[name];
    for (const [index, entry] of Array.isArray(entries) ? entries.entries() : []) {
      const problem = rule(entry);
      if (!problem) continue;
      const message = `guardEnv: The rule ${show(entry)} in ${show(name)} ${problem}.`;
      throw new ConfigError("config.invalid", message, { key: [name, String(index)] });
    }
  }
}
