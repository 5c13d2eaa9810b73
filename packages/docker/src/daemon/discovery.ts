import { createHash } from "node:crypto";
import { access, constants } from "node:fs/promises";
import { join } from "node:path";
import { errorCode, show } from "@execenv/core/adapter";
import { permanentFailure } from "@execenv/core/internal";
import type { DockerOptions } from "../options.ts";
import { ADDRESS_FORMS, type Address, DEFAULT_PIPE, parseAddress } from "./address.ts";
import {
  absolute,
  type ClientEnvironment,
  configFolder,
  readConfig,
  readIfPresent,
  readJson,
  textAt,
  valueAt,
} from "./client-files.ts";

interface Tls {
  ca: Buffer | undefined;
  cert: Buffer | undefined;
  key: Buffer | undefined;
  rejectUnauthorized: boolean;
}

/** A daemon's address and TLS settings. */
export interface Endpoint {
  address: Address;
  /** The option, variable or context that the address came from, for error messages. */
  origin: string;
  /** The name of the Docker context that the address came from, if any. */
  context?: string | undefined;
  tls?: Tls | undefined;
}

/** Chooses the daemon by the same rules as the `docker` command. It reads files but opens no connection. */
export async function findDaemon(
  { dockerHost, context }: Pick<DockerOptions, "dockerHost" | "context">,
  client: ClientEnvironment,
): Promise<Endpoint> {
  const { DOCKER_HOST, DOCKER_CONTEXT, DOCKER_TLS, DOCKER_TLS_VERIFY } = client.variables;
  const host = dockerHost ?? DOCKER_HOST?.trim();
  const name = context ?? (host ? "default" : DOCKER_CONTEXT || textAt(await readConfig(client), "currentContext"));
  if (name && name !== "default") return fromContext(name, client);

  const wantsTls = Boolean(DOCKER_TLS_VERIFY || DOCKER_TLS);
  const origin = dockerHost ? "dockerHost" : host ? "DOCKER_HOST" : "the default";
  const address = addressOf(host || (wantsTls ? "tcp://localhost:2376" : await localSocket(client)), origin);
  return { address, origin, tls: wantsTls && address.protocol === "tcp" ? await tlsFromVariables(client) : undefined };
}

async function fromContext(name: string, client: ClientEnvironment): Promise<Endpoint> {
  const origin = `the context ${show(name)}`;
  const folder = configFolder(client);
  const id = createHash("sha256").update(name).digest("hex");
  const meta = folder && (await readJson(join(folder, "contexts/meta", id, "meta.json")));
  const host = textAt(meta, "Endpoints", "docker", "Host");
  if (!folder || !host) {
    const message = `Docker context ${show(name)} not found. "docker context ls" lists them.`;
    throw permanentFailure("docker_config", message);
  }
  const address = addressOf(host, origin);
  if (address.protocol !== "tcp") return { address, origin };
  const verifies = valueAt(meta, "Endpoints", "docker", "SkipTLSVerify") !== true;
  const tls = await readTls(join(folder, "contexts/tls", id, "docker"), verifies);
  return { address, origin, context: name, tls: tls.ca || tls.cert || tls.key || !verifies ? tls : undefined };
}

async function tlsFromVariables(client: ClientEnvironment): Promise<Tls> {
  const folder = client.variables.DOCKER_CERT_PATH || configFolder(client);
  const tls = folder && (await readTls(folder, Boolean(client.variables.DOCKER_TLS_VERIFY)));
  if (tls && (tls.ca || !tls.rejectUnauthorized)) return tls;
  const message = `DOCKER_TLS_VERIFY is set, but ${show(folder ?? "~/.docker")} has no ca.pem. Set DOCKER_CERT_PATH.`;
  throw permanentFailure("docker_config", message);
}

async function readTls(folder: string, rejectUnauthorized: boolean): Promise<Tls> {
  const [ca, cert, key] = await Promise.all(
    ["ca.pem", "cert.pem", "key.pem"].map((name) => readIfPresent(join(folder, name))),
  );
  return { ca, cert, key, rejectUnauthorized };
}

function addressOf(text: string, origin: string): Address {
  const address = parseAddress(text);
  if (address) return address;
  throw permanentFailure("docker_config", `The daemon of ${origin} must be ${ADDRESS_FORMS}.`);
}

/** The first writable socket of system Docker, rootless Docker, Docker Desktop and Podman, or else the first. */
async function localSocket({ variables, home, runFolder }: ClientEnvironment): Promise<string> {
  if (!runFolder) return `npipe://${DEFAULT_PIPE}`;
  const userFolder = absolute(variables.XDG_RUNTIME_DIR) ?? join(runFolder, "user", String(process.getuid?.()));
  const candidates = [
    join(runFolder, "docker.sock"),
    join(userFolder, "docker.sock"),
    ...(home ? [join(home, ".docker/run/docker.sock")] : []),
    join(userFolder, "podman/podman.sock"),
    join(runFolder, "podman/podman.sock"),
  ];
  const accessErrors = await Promise.all(
    candidates.map((path) => access(path, constants.W_OK).then(() => "", errorCode)),
  );
  return `unix://${candidates[Math.max(accessErrors.indexOf(""), 0)]}`;
}
