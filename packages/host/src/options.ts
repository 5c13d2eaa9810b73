import type { CommonOptions } from "@execenv/core";
import { checkOptions, commonOptionRules, type Rule, type Rules, rules } from "@execenv/core/adapter";

/** Options of {@link createHostEnv}. */
export interface HostOptions extends CommonOptions {
  /**
   * A folder in which the env makes a workspace of its own. The workspace is the default `cwd`, and is removed at
   * `destroy`. The base is created if it is missing, and stays.
   */
  workspaceBase?: string | undefined;
  /** Which of this process's variables commands get: all (the default), none, or those named. */
  inheritEnv?: boolean | readonly string[] | undefined;
}

// An entry such as "TOKEN=…" may hold a secret, so no message shows a value.
const variableName: Rule = (value) =>
  rules.text(value) ??
  ((value as string).includes("=") ? 'must be a name without "="; set values in "env"' : undefined);

const hostOptionRules: Rules<HostOptions> = {
  ...commonOptionRules,
  workspaceBase: rules.path,
  inheritEnv: (value) => {
    if (Array.isArray(value)) return rules.listOf(variableName)(value);
    return typeof value === "boolean" ? undefined : "must be true, false or a list of names";
  },
};

export function checkHostOptions(options: HostOptions): void {
  checkOptions("createHostEnv", options, hostOptionRules);
}
