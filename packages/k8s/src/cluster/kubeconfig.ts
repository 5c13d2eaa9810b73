import { existsSync } from "node:fs";
import { isIPv6 } from "node:net";
import { homedir } from "node:os";
import { delimiter, dirname, isAbsolute, join, resolve } from "node:path";
import { isRecord, show } from "@execenv/core/adapter";
import { permanentFailure } from "@execenv/core/internal";
import type { K8sOptions } from "../options.ts";
import { type ConfigFile, readConfigFile } from "./config-file.ts";

const ACCOUNT_FOLDER = "/var/run/secrets/kubernetes.io/serviceaccount";
const PATH_FIELDS = ["certificate-authority", "client-certificate", "client-key", "tokenFile"];

export type Fields = Record<string, unknown>;

/** The selected cluster and user, with the field names of a kubeconfig, and with absolute paths. */
export interface ClusterAccess {
  server: URL;
  context: string | undefined;
  cluster: Fields;
  user: Fields;
}

/**
 * Selects the cluster and user by the rules of `kubectl`. The SDK's own loader falls back to localhost:8080, lets the
 * last file win instead of the first, and fails if a file is missing or repeats a name.
 */
export async function findAccess(
  { kubeconfig, context }: Pick<K8sOptions, "kubeconfig" | "context">,
  accountFolder: string = ACCOUNT_FOLDER,
): Promise<ClusterAccess> {
  const named = kubeconfig === undefined ? process.env.KUBECONFIG?.split(delimiter).filter(Boolean) : [kubeconfig];
  const paths = (named?.length ? named : ["~/.kube/config"]).flatMap(resolveConfigPath);
  const files = (await Promise.all(paths.map(readConfigFile))).flat();
  if (files.some(({ content }) => Object.keys(content).length > 0)) return selectContext(files, context);
  const account = named?.length || context !== undefined ? undefined : inCluster(accountFolder);
  if (account) return account;
  if (files.length > 0)
    throw permanentFailure("no_cluster", `${describe(files)} is empty. Fill it, or name another in "kubeconfig".`);
  if (named?.length) throw permanentFailure("no_cluster", `Kubeconfig not found at ${named.map(show).join(" or ")}.`);
  const message = 'No cluster is configured. Set the option "kubeconfig" or KUBECONFIG, or create ~/.kube/config.';
  throw permanentFailure("no_cluster", message);
}

/** Skips `~/` paths if HOME is relative, or the working folder could choose the cluster and a plugin to run. */
function resolveConfigPath(path: string): string[] {
  if (!path.startsWith("~/")) return [resolve(path)];
  try {
    return isAbsolute(homedir()) ? [join(homedir(), path.slice(2))] : [];
  } catch {
    return [];
  }
}

function describe(files: ConfigFile[]): string {
  return `The kubeconfig ${files.map(({ path }) => show(path)).join(" with ")}`;
}

function selectContext(files: ConfigFile[], wanted: string | undefined): ClusterAccess {
  const source = describe(files);
  const find = (kind: string, name: unknown): Fields => {
    const all = files.flatMap((file) => entriesOf(file, kind));
    const found = all.find((entry) => entry.name === name);
    if (found) return found.fields;
    const names = all.map((entry) => show(entry.name)).join(", ") || "none";
    throw permanentFailure("kubeconfig", `${source} has no ${kind} ${show(name)}. It has: ${names}.`);
  };
  const context = wanted ?? files.map(({ content }) => content["current-context"]).find(Boolean);
  if (typeof context !== "string")
    throw permanentFailure("no_cluster", `${source} has no current context. Set the option "context".`);
  const names = find("context", context);
  const cluster = find("cluster", names.cluster);
  const server = URL.parse(String(cluster.server));
  if (!server || !/^https?:$/.test(server.protocol)) {
    const message = `${source} must give the cluster ${show(names.cluster)} a server such as https://host:6443.`;
    throw permanentFailure("kubeconfig", message);
  }
  return { server, context, cluster, user: names.user ? find("user", names.user) : {} };
}

function entriesOf({ path, content }: ConfigFile, kind: string): { name: unknown; fields: Fields }[] {
  const list = content[`${kind}s`];
  return (Array.isArray(list) ? list.filter(isRecord) : []).map((entry) => ({
    name: entry.name,
    fields: isRecord(entry[kind]) ? withAbsolutePaths(entry[kind], dirname(path)) : {},
  }));
}

/** Resolves relative paths against the kubeconfig's folder. A plugin command without a slash is found on PATH. */
function withAbsolutePaths(fields: Fields, folder: string): Fields {
  const result = { ...fields };
  for (const name of PATH_FIELDS) {
    const path = fields[name];
    if (typeof path === "string" && path) result[name] = resolve(folder, path);
  }
  const { exec } = fields;
  if (isRecord(exec) && typeof exec.command === "string" && /[/\\]/.test(exec.command)) {
    result.exec = { ...exec, command: resolve(folder, exec.command) };
  }
  return result;
}

function inCluster(folder: string): ClusterAccess | undefined {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port } = process.env;
  const tokenFile = join(folder, "token");
  if (!host || !port || !existsSync(tokenFile)) return undefined;
  const server = new URL(`https://${isIPv6(host) ? `[${host}]` : host}:${port}`);
  const cluster = { server: server.origin, "certificate-authority": join(folder, "ca.crt") };
  return { server, context: undefined, cluster, user: { tokenFile } };
}
