import { readFile } from "node:fs/promises";
import { userInfo } from "node:os";
import { isAbsolute, join } from "node:path";
import { errorCode, isRecord, show } from "@execenv/core/adapter";
import { permanentFailure } from "@execenv/core/internal";

type Variables = Readonly<Record<string, string | undefined>>;

/** All that the `docker` command takes from the machine that it runs on. */
export interface Client {
  variables: Variables;
  home: string | undefined;
  /** Where the system's daemons have their sockets. Windows has no such folder. */
  runFolder: string | undefined;
}

export function describeClient(variables: Variables = process.env): Client {
  const onWindows = process.platform === "win32";
  const home = absolute(onWindows ? variables.USERPROFILE : variables.HOME) ?? absolute(registeredHome());
  return { variables, home, runFolder: onWindows ? undefined : "/var/run" };
}

/** A relative home would let whatever folder the program runs in choose the daemon. */
export function absolute(path: string | undefined): string | undefined {
  return path && isAbsolute(path) ? path : undefined;
}

function registeredHome(): string | undefined {
  try {
    return userInfo().homedir;
  } catch {
    return undefined;
  }
}

export function configFolder({ variables, home }: Client): string | undefined {
  return variables.DOCKER_CONFIG || (home && join(home, ".docker"));
}

/** The content of `config.json`, which need not exist. */
export async function readConfig(client: Client): Promise<Record<string, unknown>> {
  const folder = configFolder(client);
  return (folder && (await readJson(join(folder, "config.json")))) || {};
}

export async function readJson(path: string): Promise<Record<string, unknown> | undefined> {
  const text = await readIfPresent(path);
  return text === undefined ? undefined : parseObject(text.toString().trim() || "{}", show(path));
}

export function parseObject(text: string, source: string): Record<string, unknown> {
  try {
    const value: unknown = JSON.parse(text);
    if (isRecord(value)) return value;
  } catch {
    // The parser's message quotes the text, which holds passwords.
  }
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

/** The value at a path of keys in parsed JSON of any shape. */
export function valueAt(json: unknown, ...keys: string[]): unknown {
  return keys.reduce((value, key) => (isRecord(value) && Object.hasOwn(value, key) ? value[key] : undefined), json);
}

export function textAt(json: unknown, ...keys: string[]): string | undefined {
  const value = valueAt(json, ...keys);
  return typeof value === "string" ? value : undefined;
}
