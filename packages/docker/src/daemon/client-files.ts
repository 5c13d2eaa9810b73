import { readFile } from "node:fs/promises";
import { isAbsolute, join } from "node:path";
import { errorCode, isRecord, show } from "@execenv/core/adapter";
import { findAccount, parseJsonObject, permanentFailure } from "@execenv/core/internal";

type Variables = Readonly<Record<string, string | undefined>>;

/** The facts about the local machine that the `docker` command uses to find its daemon and configuration. */
export interface ClientEnvironment {
  variables: Variables;
  home: string | undefined;
  /** The folder of system sockets, `/var/run`. It is `undefined` on Windows. */
  runFolder: string | undefined;
}

export function describeClient(variables: Variables = process.env): ClientEnvironment {
  const onWindows = process.platform === "win32";
  const home = absolute(onWindows ? variables.USERPROFILE : variables.HOME) ?? absolute(findAccount()?.homedir);
  return { variables, home, runFolder: onWindows ? undefined : "/var/run" };
}

/** Drops a relative path. A relative HOME would let files in the working folder choose the daemon. */
export function absolute(path: string | undefined): string | undefined {
  return path && isAbsolute(path) ? path : undefined;
}

export function configFolder({ variables, home }: ClientEnvironment): string | undefined {
  return variables.DOCKER_CONFIG || (home && join(home, ".docker"));
}

/** Reads Docker's `config.json`. A missing file counts as empty. */
export async function readConfig(client: ClientEnvironment): Promise<Record<string, unknown>> {
  const folder = configFolder(client);
  return (folder && (await readJson(join(folder, "config.json")))) || {};
}

export async function readJson(path: string): Promise<Record<string, unknown> | undefined> {
  const text = await readIfPresent(path);
  return text === undefined ? undefined : parseObject(text.toString().trim() || "{}", show(path));
}

export function parseObject(text: string, source: string): Record<string, unknown> {
  const value = parseJsonObject(text);
  if (value) return value;
  throw permanentFailure("docker_config", `${source} is not a JSON object. Repair or remove it.`);
}

export async function readIfPresent(path: string): Promise<Buffer | undefined> {
  try {
    return await readFile(path);
  } catch (cause) {
    if (["ENOENT", "ENOTDIR"].includes(errorCode(cause))) return undefined;
    throw permanentFailure("docker_config", `Cannot read ${show(path)} (${errorCode(cause)}).`, cause);
  }
}

/** Follows `keys` into parsed JSON of unknown shape. Returns `undefined` if any key is missing. */
export function valueAt(json: unknown, ...keys: string[]): unknown {
  return keys.reduce((value, key) => (isRecord(value) && Object.hasOwn(value, key) ? value[key] : undefined), json);
}

export function textAt(json: unknown, ...keys: string[]): string | undefined {
  const value = valueAt(json, ...keys);
  return typeof value === "string" ? value : undefined;
}
