import { delimiter, join } from "node:path";
import { extraCertificates } from "@execenv/lab";
import { CHECKOUT } from "../root-package.ts";
import { runProgram } from "../run-program.ts";

/** An install from git fetches the build's tools and compiles every package. */
export const INSTALL_MS = 600_000;

/** The variables with which `npm test` describes the checkout to its scripts. */
const NPM_RUN_VARIABLES = /^(npm_(package_|lifecycle_|command|config_(local_prefix|loglevel))|INIT_CWD$|NODE_ENV$)/;

/** npm with an empty cache, no network and none of the settings of the `npm test` that runs this. */
export function offlineNpm(scratch: string, cwd: string, args: string[]) {
  const env = { PATH: process.env.PATH, HOME: scratch };
  return runProgram(["npm", ...args, "--offline", "--ignore-scripts", "--no-audit", "--no-update-notifier"], {
    cwd,
    env,
  });
}

/** npm with the registry and cache of whoever runs the tests. It runs scripts, and has none of the checkout's tools. */
export function usersNpm(cwd: string, args: string[]) {
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !NPM_RUN_VARIABLES.test(name)));
  env.PATH = env
    .PATH!.split(delimiter)
    .filter((folder) => !folder.startsWith(join(CHECKOUT, "node_modules")))
    .join(delimiter);
  // As on a machine that cannot compile. ssh2's optional add-on would take half a minute for each install.
  env.NODE_GYP_FORCE_PYTHON = "false";
  return runProgram(["npm", ...args, "--no-audit", "--no-fund"], {
    cwd,
    env: { ...env, ...extraCertificates() },
    timeout: INSTALL_MS,
  });
}

/** Runs `npm pack`, and gives the paths of the tarballs, in the order of the folders. */
export async function pack(scratch: string, folders: string[]) {
  const names = await offlineNpm(scratch, scratch, ["pack", ...folders, "--pack-destination", scratch]);
  return names
    .trim()
    .split("\n")
    .map((name) => join(scratch, name));
}
