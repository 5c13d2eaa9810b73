import { execFile } from "node:child_process";
import { isRecord, show } from "@execenv/core/adapter";
import { parseJson, withoutInheritedDescriptors } from "@execenv/core/internal";
import { type ClientEnvironment, parseObject, readConfig, textAt, valueAt } from "../daemon/client-files.ts";
import type { RegistryAuth } from "../options.ts";
import { DOCKER_HUB, registryName } from "./reference.ts";

/** Registry credentials, in the Engine API's format. */
export interface Credentials {
  username?: string | undefined;
  password?: string | undefined;
  identitytoken?: string | undefined;
  registrytoken?: string | undefined;
  serveraddress: string;
}

const DOCKER_HUB_KEY = "https://index.docker.io/v1/";
const HELPER_TIMEOUT_MS = 20_000;

/** Finds the credentials for a registry: the `auth` option, or else those that the `docker` command would use. */
export async function findCredentials(
  registry: string,
  auth: RegistryAuth | undefined,
  client: ClientEnvironment,
  abortSignal: AbortSignal,
): Promise<Credentials | undefined> {
  const serveraddress = registry === DOCKER_HUB ? DOCKER_HUB_KEY : registry;
  if (auth && registryName(auth.registry ?? registry) === registry) {
    return { username: auth.username, password: auth.password, identitytoken: auth.identityToken, serveraddress };
  }
  const variableConfig = parseObject(client.variables.DOCKER_AUTH_CONFIG || "{}", "DOCKER_AUTH_CONFIG");
  const fromVariable = credentialsFromAuths(variableConfig, serveraddress);
  if (fromVariable) return fromVariable;
  const config = await readConfig(client);
  const helper = textAt(config, "credHelpers", serveraddress) ?? textAt(config, "credsStore");
  if (!helper) return credentialsFromAuths(config, serveraddress);
  return runCredentialHelper(helper, serveraddress, client, abortSignal);
}

function credentialsFromAuths(config: unknown, serveraddress: string): Credentials | undefined {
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

function runCredentialHelper(
  helper: string,
  serveraddress: string,
  { variables }: ClientEnvironment,
  signal: AbortSignal,
): Promise<Credentials | undefined> {
  const program = `docker-credential-${helper}`;
  const options = { env: variables, signal, timeout: HELPER_TIMEOUT_MS, killSignal: "SIGKILL" } as const;
  return new Promise((resolve, reject) => {
    const child = execFile(...withoutInheritedDescriptors(program, ["get"], options), options, (error, stdout) => {
      if (error && stdout.includes("credentials not found")) return resolve(undefined);
      const [username, secret] = ["Username", "Secret"].map((name) => textAt(parseJson(stdout), name));
      if (error || secret === undefined) {
        // Do not quote the helper's output, which may hold the secret.
        const how = error ? `failed (${error.code ?? "no answer in time"})` : "gave no login";
        return reject(new Error(`The credential helper ${show(program)} ${how}.`));
      }
      if (username === "<token>") return resolve({ identitytoken: secret, serveraddress });
      resolve(secret ? { username, password: secret, serveraddress } : undefined);
    });
    child.stdin?.on("error", () => {}).end(serveraddress);
  });
}

/** Masks the credentials in an error message, since a registry may echo what it was sent. */
export function withoutSecrets(text: string, credentials: Credentials | undefined): string {
  const { username, password, identitytoken, registrytoken } = credentials ?? {};
  const basic = password && Buffer.from(`${username}:${password}`).toString("base64");
  const secrets = [basic, password, identitytoken, registrytoken];
  return secrets.reduce<string>((rest, secret) => (secret ? rest.replaceAll(secret, "***") : rest), text);
}
