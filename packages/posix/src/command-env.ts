import type { CommonOptions, ExecutionEnv } from "@execenv/core";
import { checkOptions, commonOptionRules, type Rules, rules } from "@execenv/core/adapter";
import { createPosixEnv } from "./posix-env.ts";
import { ProgramTransport } from "./program-transport.ts";

/** Options of {@link createCommandEnv}. */
export interface CommandEnvOptions extends CommonOptions {
  /**
   * A local program that runs the arguments after it on the target, with its three streams passed through and no
   * terminal, such as `["podman", "exec", "-i", "box"]`. It is run several times, and must reach the same place in each.
   */
  argv: readonly string[];
}

const optionRules: Rules<CommandEnvOptions> = { ...commonOptionRules, argv: rules.argv };

/** An env on whatever a local program can reach. It does no I/O, and throws `ConfigError` for a bad option. */
export function createCommandEnv(options: CommandEnvOptions): ExecutionEnv {
  checkOptions("createCommandEnv", options, optionRules, ["argv"]);
  const { argv, ...common } = options;
  const program = [...argv];
  return createPosixEnv({
    ...common,
    kind: "command",
    provision() {
      const transport = new ProgramTransport(program);
      return Promise.resolve({ transport, handle: { version: 1, kind: "command" }, release: () => transport.close() });
    },
  });
}
