import type { Command, Logger } from "@execenv/core";
import { checkOptions, commonOptionRules, type Rules, rules } from "@execenv/core/adapter";

/** A command that is about to run. All of it comes from the hub, so escape it before you show it. */
export interface CommandNotice {
  command: Command;
  cwd: string;
  /** The program that runs shell text, if the env has chosen one. */
  shell: string | undefined;
  /** An open set. */
  kind: "foreground" | "terminal" | "background" | (string & {});
  sessionId: string | undefined;
  /** The name of the hub's client that has sent it. The hub's own process has none. */
  client: string | undefined;
}

/** Options of {@link runExecutor}. */
export interface ExecutorOptions {
  /** The folder that was given to `enrollDevice`. */
  stateDir: string;
  /** Shows the owner a command. The command waits for it, and does not run if it throws. */
  onCommand: (notice: CommandNotice) => void | Promise<void>;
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
