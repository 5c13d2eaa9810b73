import { ConfigError, type EnvError, type Result } from "@execenv/core";

/** The command line's name for each option of the library. */
const CLI_NAMES: Readonly<Record<string, string>> = {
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

/** The token comes from a variable, because a flag would show in the process list. */
export function hubToken(): string {
  const token = process.env.EXECENV_HUB_TOKEN;
  if (token) return token;
  throw new Error("Set EXECENV_HUB_TOKEN to the hub's token. For a new hub, make one with: openssl rand -hex 32");
}

/** The value, or the error in the command line's own words. */
export async function unwrapForCli<T>(call: () => Promise<Result<T, EnvError>>): Promise<T> {
  const result = await (async () => call())().catch((error: unknown) => {
    if (error instanceof ConfigError) return { ok: false, error } as const;
    throw error;
  });
  if (result.ok) return result.value;
  const message = result.error.message.replace(/^\w+: (?:Option "(\w+)")?/, (whole, key?: string) =>
    key === undefined ? "" : (CLI_NAMES[key] ?? whole),
  );
  throw new Error(message, { cause: result.error });
}
