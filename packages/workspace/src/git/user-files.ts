import type { ExecutionEnv } from "@execenv/core";
import { pathRulesOf } from "@execenv/core/internal";
import { isTrue } from "./config-file.ts";

/** The paths of git's system-wide and per-user files on the target. */
export interface UserFiles {
  /** The config files, lowest precedence first. */
  configs: string[];
  /** The global ignore file, unless `core.excludesFile` names another. */
  ignore: string | undefined;
}

const VARIABLES = ["XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM"];
const PRINT_VARIABLES = ["sh", "-c", `printf '%s\\0' ${VARIABLES.map((name) => `"\${${name}-}"`).join(" ")}`];
const CANNOT_RUN_CODES = new Set(["policy_denied", "not_supported", "shell_unavailable"]);

/** An env's variables do not change after it connects, so the result is cached. */
const cacheByEnv = new WeakMap<ExecutionEnv, UserFiles>();

/** Reads git's environment variables on the target. If the env cannot run commands, they are assumed to be unset. */
export async function findUserFiles(env: ExecutionEnv, abortSignal: AbortSignal): Promise<UserFiles> {
  const cached = cacheByEnv.get(env);
  if (cached) return cached;
  const printed = await env.exec(PRINT_VARIABLES, { cwd: "/", maxOutputBytes: 64 * 1024, abortSignal });
  if (!printed.ok && printed.error.code === "aborted") throw printed.error;
  const [configHome, global, system, noSystem] = printed.ok ? printed.value.stdout.split("\0") : [];

  const paths = pathRulesOf(env);
  const inHome = (path: string): string | undefined => env.homeDir && paths.anchor(env.homeDir, path);
  const folder = configHome ? `${configHome}/git` : inHome(".config/git");
  const configs = [
    isTrue(noSystem) ? undefined : system || "/etc/gitconfig",
    ...(global ? [global] : [folder && `${folder}/config`, inHome(".gitconfig")]),
  ];
  const files = { configs: configs.filter((path) => path !== undefined), ignore: folder && `${folder}/ignore` };
  if (printed.ok || CANNOT_RUN_CODES.has(printed.error.code)) cacheByEnv.set(env, files);
  return files;
}
