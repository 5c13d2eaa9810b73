import type { CommonOptions } from "@execenv/core";
import { commonOptionRules, type OptionsOf, required, rules } from "@execenv/core/adapter";
import { type LaneDeclaration, secret } from "@execenv/core/internal";

export const commandOptionRules = {
  ...commonOptionRules,
  /**
   * A local program that runs the arguments after it on the target, with its three streams passed through and no
   * terminal, such as `["podman", "exec", "-i", "box"]`. It is run several times, and must reach the same target each time.
   */
  argv: required(secret(rules.argv)),
};

/** Options of {@link createCommandEnv}. */
export interface CommandEnvOptions extends CommonOptions, OptionsOf<typeof commandOptionRules> {}

/** The lane of type `command`. */
export const lane: LaneDeclaration<CommandEnvOptions> = { options: commandOptionRules, inheritsVariables: true };
