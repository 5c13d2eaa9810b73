import type { CommonOptions } from "@execenv/core";
import { checkOptions, commonOptionRules, type OptionsOf, refine, rules } from "@execenv/core/adapter";
import { checkedBy } from "@execenv/core/internal";

// An entry such as "TOKEN=…" may hold a secret, so no message shows a value.
const variableNames = rules.listOf(
  refine(rules.text, (name) => (name.includes("=") ? 'must be a name without "="; set values in "env"' : undefined)),
);

export const hostOptionRules = {
  ...commonOptionRules,
  /**
   * A folder in which the env makes a workspace of its own. The workspace is the default `cwd`, and is removed at
   * `destroy`. The base is created if it is missing, and is never removed.
   */
  workspaceBase: rules.localPath,
  /** Which of this process's variables commands get: all (the default), none, or those in the list. */
  inheritEnv: checkedBy(rules.anyOf(rules.boolean, variableNames), (value) => {
    if (Array.isArray(value)) return variableNames(value);
    return typeof value === "boolean" ? undefined : "must be true, false or a list of names";
  }),
};

/** Options of {@link createHostEnv}. */
export interface HostOptions extends CommonOptions, OptionsOf<typeof hostOptionRules> {}

export function checkHostOptions(options: HostOptions): void {
  checkOptions("createHostEnv", options, hostOptionRules);
}
