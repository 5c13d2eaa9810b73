import type { Logger } from "@execenv/core";
import { commonOptionRules, type OptionsOf, type Rule, refine, required, rules } from "@execenv/core/adapter";
import type { AccessNotice, CommandNotice } from "./notices.ts";

// The message does not show the entry, because one such as "TOKEN=…" may contain a secret.
const variableName = refine(rules.text, (name) => (name.includes("=") ? 'must be a name without "="' : undefined));

export const executorOptionRules = {
  /** The folder that was given to `enrollDevice`. */
  stateDir: required(rules.path),
  /** Called before each command, to show it to the owner. The command waits for it, and does not run if it throws. */
  onCommand: required(rules.callback as Rule<(notice: CommandNotice) => void | Promise<void>>),
  /**
   * Called before each read, listing or change of a file, and each connection to a port. The operation waits for it,
   * and is refused if it throws. By default, each notice is logged with the logger's `info`.
   */
  onAccess: rules.callback as Rule<(notice: AccessNotice) => void | Promise<void>>,
  /** Names of this process's variables that commands inherit, in addition to `PATH`, `HOME` and a few others. */
  inheritEnv: rules.listOf(variableName),
  /** How often the hub is pinged: every 10 s by default. The executor reconnects after three intervals without data. */
  keepAliveMs: rules.duration,
  /** Logs each connection to the hub, and each disconnection. */
  logger: commonOptionRules.logger as Rule<Logger>,
  /** Stops the executor. */
  abortSignal: rules.abortSignal,
};

/** Options of {@link runExecutor}. */
export interface ExecutorOptions extends OptionsOf<typeof executorOptionRules> {}
