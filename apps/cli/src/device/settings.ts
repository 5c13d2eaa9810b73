import { ConfigError, type EnvError, type Result, unwrap } from "@execenv/core";
import { asSentence, explanationOf, toResult } from "@execenv/core/internal";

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
  rootSessionId: "The id of the root session",
};

/** The token comes from a variable, because a flag would show in the process list. */
export function hubToken(): string {
  const token = process.env.EXECENV_HUB_TOKEN;
  if (token) return token;
  throw new Error("Set EXECENV_HUB_TOKEN to the hub's token. For a new hub, make one with: openssl rand -hex 32");
}

/** Returns the call's value. If the call rejects an option, the error names the command line's flag instead. */
export async function unwrapForCli<T>(call: () => Promise<Result<T, EnvError>>): Promise<T> {
  const result = await toResult(async () => unwrap(await call()));
  if (result.ok) return result.value;
  const { error } = result;
  const name = error instanceof ConfigError ? CLI_NAMES[error.key[0] ?? ""] : undefined;
  const problem = explanationOf(error);
  throw new Error(name && problem !== error.message ? asSentence(`${name} ${problem}`) : error.message, {
    cause: error,
  });
}
