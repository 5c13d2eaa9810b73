import { hostname } from "node:os";
import { isAbsolute, join, resolve } from "node:path";
import { findAccount } from "@execenv/core/internal";
import { badConfig } from "../errors.ts";

/** Facts about the local user and machine, which `Match` lines and `%` tokens in the SSH configuration refer to. */
export interface LocalUser {
  name: string | undefined;
  uid: number | undefined;
  home: string | undefined;
  hostname: string;
  /** The folder of the system's `ssh_config` and `ssh_known_hosts`. */
  systemDir: string;
  variables: NodeJS.ProcessEnv;
}

export function describeLocalUser(): LocalUser {
  const variables = { ...process.env };
  const account = findAccount();
  return {
    name: account?.username ?? variables.USER,
    uid: process.getuid?.(),
    home: [variables.HOME, account?.homedir].find((home) => home !== undefined && isAbsolute(home)),
    hostname: hostname(),
    systemDir: process.platform === "win32" ? join(variables.PROGRAMDATA ?? "C:\\ProgramData", "ssh") : "/etc/ssh",
    variables,
  };
}

/** Resolves a path that may be relative or start with `~` to an absolute path on the client. */
export function localPath(path: string, local: LocalUser): string {
  const [, owner, rest = ""] = /^~([^/]*)(.*)$/s.exec(path) ?? [];
  if (owner === undefined) return resolve(path);
  if (local.home === undefined || (owner !== "" && owner !== local.name)) {
    throw badConfig(`The home folder in ${path} is not known. Write the path in full.`);
  }
  return join(local.home, rest);
}

/** The paths of `names` in `~/.ssh`. Returns none if the user has no home folder. */
export function userFiles(names: readonly string[], { home }: LocalUser): string[] {
  return home === undefined ? [] : names.map((name) => join(home, ".ssh", name));
}
