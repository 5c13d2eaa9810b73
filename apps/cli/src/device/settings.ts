import { userInfo } from "node:os";
import { join } from "node:path";
import { ConfigError, type EnvError, type Result } from "@execenv/core";

/** What the library's options are called on the command line. */
const NAMES: Readonly<Record<string, string>> = {
  hub: "The hub's URL",
  token: "EXECENV_HUB_TOKEN",
  code: "--code",
  workspaceRoot: "--root",
  homeDir: "--home",
  name: "--name",
  owner: "--owner",
  expiresInMs: "--expires",
  stateDir: "--state",
  inheritEnv: "--inherit",
  deviceId: "The device",
};

/** A relative `XDG_STATE_HOME` or `HOME` is ignored. */
export function defaultStateDir(name: string): string {
  const [state, home] = [process.env.XDG_STATE_HOME, process.env.HOME].map((path) =>
    path?.startsWith("/") ? path : undefined,
  );
  return join(state ?? join(home ?? userInfo().homedir, ".local/state"), "execenv", name);
}

/** It is never a flag, which the process list would show. */
export function hubToken(): string {
  const token = process.env.EXECENV_HUB_TOKEN;
  if (token) return token;
  throw new Error("Set EXECENV_HUB_TOKEN to the hub's token. For a new hub, make one with: openssl rand -hex 32");
}

/** The value, or the error in the command line's own words. */
export async function valueOf<T>(call: () => Promise<Result<T, EnvError>>): Promise<T> {
  const result = await (async () => call())().catch((error: unknown) => {
    if (error instanceof ConfigError) return { ok: false, error } as const;
    throw error;
  });
  if (result.ok) return result.value;
  const message = result.error.message.replace(/^\w+: (?:Option "(\w+)")?/, (whole, key?: string) =>
    key === undefined ? "" : (NAMES[key] ?? whole),
  );
  throw new Error(message, { cause: result.error });
}
