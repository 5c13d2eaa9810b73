import { execFile } from "node:child_process";
import { isRecord, show } from "@execenv/core/adapter";
import { withoutInheritedDescriptors } from "@execenv/core/internal";
import { type Client, parseObject, readConfig, textAt, valueAt } from "../daemon/client-files.ts";
import { parseJson } from "../daemon/modem.ts";
import type { RegistryAuth } from "../options.ts";
import { DOCKER_HUB, registryName } from "./reference.ts";

/** A login, as the Engine API takes it. */
export interface Credentials {
  username?: string | undefined;
  password?: string | undefined;
  identitytoken?: string | undefined;
  registrytoken?: string | undefined;
  serveraddress: string;
}

const DOCKER_HUB_KEY = "https://index.docker.io/v1/";
const HELPER_LIMIT_MS = 20_000;

/** The login for a registry: that of the option, or the one that the `docker` command would use. */
export async function findCredentials(
  registry: string,
  auth: RegistryAuth | undefined,
  client: Client,
  abortSignal: AbortSignal,
): Promise<Credentials | undefined> {
  const serveraddress = registry === DOCKER_HUB ? DOCKER_HUB_KEY : registry;
  if (auth && registryName(auth.registry ?? registry) === registry) {
    return { username: auth.username, password: auth.password, identitytoken: auth.identityToken, serveraddress };
  }
  const inVariable = storedIn(
    parseObject(client.variables.DOCKER_AUTH_CONFIG || "{}", "DOCKER_AUTH_CONFIG"),
    serveraddress,
  );
  if (inVariable) return inVariable;
  const config = await readConfig(client);
  const helper = textAt(config, "credHelpers", serveraddress) ?? textAt(config, "credsStore");
  return helper ? askHelper(helper, serveraddress, client, abortSignal) : storedIn(config, serveraddress);
}

function storedIn(config: unknown, serveraddress: string): Credentials | undefined {
  const auths = valueAt(config, "auths");
  const keys = isRecord(auths) ? Object.keys(auths) : [];
  const key = keys.includes(serveraddress)
    ? serveraddress
    : keys.find((other) => registryName(other) === registryName(serveraddress));
  if (key === undefined) return undefined;
  const field = (name: string): string | undefined => textAt(auths, key, name);
  const pair = /^([^:]+):(.*?)\0*$/s.exec(Buffer.from(field("auth") ?? "", "base64").toString());
  const secrets = {
    password: pair?.[2] ?? field("password"),
    identitytoken: field("identitytoken"),
    registrytoken: field("registrytoken"),
  };
  if (!Object.values(secrets).some(Boolean)) return undefined;
  return { username: pair?.[1] ?? field("username"), ...secrets, serveraddress };
}

function askHelper(
  helper: string,
  serveraddress: string,
  { variables }: Client,
  signal: AbortSignal,
): Promise<Credentials | undefined> {
  const program = `docker-credential-${helper}`;
  const options = { env: variables, signal, timeout: HELPER_LIMIT_MS, killSignal: "SIGKILL" } as const;
  return new Promise((resolve, reject) => {
    const child = execFile(...withoutInheritedDescriptors(program, ["get"], options), options, (error, stdout) => {
      if (error && stdout.includes("credentials not found")) return resolve(undefined);
      const [username, secret] = ["Username", "Secret"].map((name) => textAt(parseJson(stdout), name));
      if (error || secret === undefined) {
        // What it printed may hold the secret.
        const how = error ? `failed (${error.code ?? "no answer in time"})` : "gave no login";
        return reject(new Error(`The credential helper ${show(program)} ${how}.`));
      }
      if (username === "<token>") return resolve({ identitytoken: secret, serveraddress });
      resolve(secret ? { username, password: secret, serveraddress } : undefined);
    });
    child.stdin?.on("error", () => {}).end(serveraddress);
  });
}

/** A registry may repeat in its answer what it was sent. */
export function withoutSecrets(text: string, credentials: Credentials | undefined): string {
  const { username, password, identitytoken, registrytoken } = credentials ?? {};
  const basic = password && Buffer.from(`${username}:${password}`).toString("base64");
  const secrets = [basic, password, identitytoken, registrytoken];
  return secrets.reduce<string>((rest, secret) => (secret ? rest.replaceAll(secret, "***") : rest), text);
}
