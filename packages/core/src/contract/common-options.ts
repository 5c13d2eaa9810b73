import { expecting, type OptionsOf, refine, secret } from "../options/rule.ts";
import { isRecord, liveObject, rules, shaped } from "../options/rules.ts";
import { pathRules } from "../paths/rules.ts";
import { typeName } from "../show.ts";
import type { EnvHandle } from "./execution-env.ts";

/** Receives the problems that an env cannot return from a call, such as a failed clean-up. `console` is a valid logger. */
export interface Logger {
  debug?(message: string): void;
  info?(message: string): void;
  warn?(message: string): void;
  error?(message: string): void;
}

const absolutePath = expecting(
  "an absolute path on the target",
  (value) => pathRules("posix").isAbsolute(String(value)) || pathRules("win32").isAbsolute(String(value)),
);

const handle = shaped<EnvHandle>({ kind: "object" }, (value) =>
  isRecord(value) && typeof value.kind === "string" && Number.isInteger(value.version) && Number(value.version) > 0
    ? undefined
    : `must be the handle that suspend gave, an object with a kind and a version, not ${typeName(value)}`,
);

/** The rules of the options that every adapter takes. Spread them into an adapter's own rules. */
export const commonOptionRules = {
  /** Where relative paths and commands start. A relative `cwd` starts at the target's default folder. It is not created. */
  cwd: rules.path,
  /** The absolute path of the home on the target. If the target reports another folder, every call is `home_mismatch`. */
  homeDir: refine(rules.path, absolutePath),
  /** Variables for every command. */
  env: secret(rules.variables),
  /** The program that runs shell text, by name or path. If the target lacks it, shell text is `shell_unavailable`. */
  shell: rules.path,
  /** Shell text that runs once, at connect. Commands get the variables that it exports. If it fails, so does `connect`. */
  init: secret(rules.string),
  /** An upper bound on every command's `timeoutMs`. */
  execTimeoutMs: rules.duration,
  /** How long a connect may take, including `init`. By default 30 s, in addition to the time for a sandbox to start. */
  connectTimeoutMs: rules.duration,
  /**
   * How long this process may stall, or its connection be down, without harm: 5 minutes by default. Soon after a longer
   * outage, the env's commands are ended, its temporary files are removed, and a sandbox that it created stops.
   */
  leaseMs: rules.duration,
  /** A handle from `suspend`. The env resumes that sandbox and owns it. Options that describe a new sandbox are not used. */
  resume: secret(handle),
  /** Without a logger, nothing is logged. */
  logger: liveObject<Logger>("an object such as console"),
} as const;

/** The options that every adapter takes in addition to its own. */
export interface CommonOptions extends OptionsOf<typeof commonOptionRules> {}

/** The common options among an adapter's options, for `createPosixEnv`. */
export function commonOptionsOf(options: CommonOptions): CommonOptions {
  return Object.fromEntries(Object.entries(options).filter(([name]) => Object.hasOwn(commonOptionRules, name)));
}
