import type { ExecutionEnv } from "@execenv/core";
import { checkOptions } from "@execenv/core/adapter";
import { type CommandEnvOptions, commandOptionRules } from "./lane.ts";
import { createPosixEnv } from "./posix-env.ts";
import { ProgramTransport } from "./program-transport.ts";

/** An env on any target that a local program can reach. It does no I/O, and throws `ConfigError` for a bad option. */
export function createCommandEnv(options: CommandEnvOptions): ExecutionEnv {
  checkOptions("createCommandEnv", options, commandOptionRules);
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
