import { ConfigError } from "@execenv/core";
import { checkOptions, type OptionsOf, refine, required, rules, show, typeName } from "@execenv/core/adapter";
import { anything, checkedBy } from "@execenv/core/internal";
import { patternProblem } from "./pattern.ts";

/** Refuses `~user` and `$NAME`. Only a shell expands those, so a rule with one would protect nothing. */
const path = refine(rules.path, (text) =>
  /^(~[^/\\]|\$)/.test(text)
    ? 'is not expanded: only "~" alone stands for the home. Write the path, or "./" before such a name'
    : undefined,
);
const root = refine(path, (text) =>
  text.includes("*") ? "must be a path, not a pattern; a root covers all below it" : undefined,
);
const pattern = refine(path, patternProblem);
const entryRules = { roots: root, deny: pattern, readOnly: pattern };
/** Checks only that the value is a list. `checkPolicy` checks the entries. */
const list = checkedBy(rules.listOf(path), rules.listOf(anything));

export const policyRules = {
  /** Path rules do not apply to commands: with `allow`, a command can do everything that the rules forbid. `deny` also denies ports. */
  commands: required(rules.oneOf("allow", "deny")),
  /** The only folders or files that may be used. Without `roots`, any path may be used. */
  roots: list,
  /** The paths that may be neither read nor changed, even inside a root. */
  deny: list,
  /** The paths that may not be changed, or `true` for all paths. It gives no access outside the roots. */
  readOnly: checkedBy(rules.anyOf(rules.boolean, list), (value) =>
    typeof value === "boolean" || Array.isArray(value)
      ? undefined
      : `must be true, false or a list, not ${typeName(value)}`,
  ),
  /** Allows an env that lacks `withoutSymlinks`. On such an env, a link that is created during a call can redirect the call. */
  checkThenAct: rules.boolean,
};

/**
 * What a guarded env may do. Paths are the target's: a relative path starts at `cwd`, and `~` is `homeDir`. In `deny` and
 * `readOnly`, `*` and `?` match within a name and `**` any number of folders. A rule covers everything below its match.
 */
export interface Policy extends OptionsOf<typeof policyRules> {}

/** Throws the `ConfigError` that `guardEnv` would, for a policy that is read before there is an env. */
export function checkPolicy(policy: unknown): asserts policy is Policy {
  checkOptions("guardEnv", policy, policyRules);
  // Each entry is checked separately, so that the error's key has the index of the bad entry.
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
