import type { EnvHandle } from "./execution-env.ts";
import type { Variables } from "./shell.ts";

/** Where an env reports what no call can, such as a failed clean-up. `console` fits. */
export interface Logger {
  debug?(message: string): void;
  info?(message: string): void;
  warn?(message: string): void;
  error?(message: string): void;
}

/** The options that every adapter takes beside its own. */
export interface CommonOptions {
  /** Where relative paths and commands start. A relative one is anchored at the target's default. It is not created. */
  cwd?: string | undefined;
  /** The absolute home on the target. If the target reports another folder, every call is `home_mismatch`. */
  homeDir?: string | undefined;
  /** Variables for every command. */
  env?: Variables | undefined;
  /** The program that runs shell text, by name or path. If the target lacks it, text is `shell_unavailable`. */
  shell?: string | undefined;
  /** Shell text that runs once, at connect. Commands get the variables that it exports. If it fails, so does `connect`. */
  init?: string | undefined;
  /** An upper bound on every command's `timeoutMs`. */
  execTimeoutMs?: number | undefined;
  /** How long a connect may take, `init` included. By default 30 s, beside the time for a sandbox's start. */
  connectTimeoutMs?: number | undefined;
  /**
   * The longest stall of this process, or outage of its link, that harms nothing: 5 minutes by default. Soon after a
   * longer one, the env's commands end, its temporary files go, and a sandbox that it created stops.
   */
  leaseMs?: number | undefined;
  /** A handle from `suspend`. The env wakes that sandbox and owns it, and options that describe a new one are not used. */
  resume?: EnvHandle | undefined;
  /** Without one, nothing is logged. */
  logger?: Logger | undefined;
}
