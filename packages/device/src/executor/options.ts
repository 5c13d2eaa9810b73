import type { Logger } from "@execenv/core";
import { checkOptions, commonOptionRules, type Rules, rules } from "@execenv/core/adapter";
import type { AccessNotice, CommandNotice } from "./notices.ts";

/** Options of {@link runExecutor}. */
export interface ExecutorOptions {
  /** The folder that was given to `enrollDevice`. */
  stateDir: string;
  /** Shows the owner a command. The command waits for it, and does not run if it throws. */
  onCommand: (notice: CommandNotice) => void | Promise<void>;
  /**
   * Shows the owner each read, listing and change of a file, and each connection to a port. The call waits for it, and
   * is refused if it throws. By default, a line for each goes to the logger's `info`.
   */
  onAccess?: ((notice: AccessNotice) => void | Promise<void>) | undefined;
  /** Names of this process's variables that commands get, beside the few that they always do. */
  inheritEnv?: readonly string[] | undefined;
  /** How often the hub is pinged: every 10 s by default. After three silent intervals, the executor dials again. */
  keepAliveMs?: number | undefined;
  /** Hears of each connection and its loss. */
  logger?: Logger | undefined;
  /** Stops the executor. */
  abortSignal?: AbortSignal | undefined;
}

const executorRules: Rules<ExecutorOptions> = {
  stateDir: rules.path,
  onCommand: rules.callback,
  onAccess: rules.callback,
  // An entry such as "TOKEN=…" may hold a secret, so no message shows one.
  inheritEnv: rules.listOf(
    (name) => rules.text(name) ?? (String(name).includes("=") ? 'must be a name without "="' : undefined),
  ),
  keepAliveMs: rules.duration,
  logger: commonOptionRules.logger,
  abortSignal: rules.abortSignal,
};

export function checkExecutorOptions(options: ExecutorOptions): void {
  checkOptions("runExecutor", options, executorRules, ["stateDir", "onCommand"]);
}
