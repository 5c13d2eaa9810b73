import { readFile } from "node:fs/promises";
import type { RequestOptions } from "node:https";
import { EnvError } from "@execenv/core";
import { errorCode, failure, messageOf } from "@execenv/core/adapter";
import { permanentFailure } from "@execenv/core/internal";
import { KubeConfig } from "@kubernetes/client-node/dist/config.js";
import { runCredentialPlugin } from "./credential-plugin.ts";
import type { ClusterAccess, Fields } from "./kubeconfig.ts";

/** The TLS settings and headers of every request. `agent` is set only if the cluster has a `proxy-url`. */
export type Credentials = Pick<RequestOptions, "agent" | "auth" | "ca" | "cert" | "key"> & {
  headers: Record<string, string | string[]>;
};

/** Reads the credential files and runs the plugin on every call, so that rotated credentials are picked up. */
export async function loadCredentials(access: ClusterAccess, abortSignal: AbortSignal): Promise<Credentials> {
  const { server, cluster } = access;
  const isPlainHttp = server.protocol === "http:";
  const credentials: Credentials = { headers: {} };
  try {
    // Like kubectl, send no credentials over plain HTTP, which is normally a local `kubectl proxy`.
    const user = isPlainHttp ? {} : await resolveUser(access, abortSignal);
    const config = configOf(isPlainHttp ? { ...cluster, "insecure-skip-tls-verify": true } : cluster, user);
    await config.applyToHTTPSOptions(credentials);
    if (Array.isArray(user["as-groups"])) credentials.headers["Impersonate-Group"] = user["as-groups"].map(String);
  } catch (error) {
    if (error instanceof EnvError) throw error;
    // Quote only system errors such as ENOENT. Any other message may contain a secret.
    if (/^E[A-Z]+$/.test(errorCode(error)))
      throw permanentFailure("kubeconfig", `A file of the kubeconfig cannot be read: ${messageOf(error)}.`);
    const message = "The kubeconfig's user or proxy could not be used. Check that kubectl works with it.";
    throw failure("auth_failed", message, { reason: "kubeconfig" });
  }
  if (/[^ -~]/.test(String(credentials.headers.Authorization))) {
    const message = "The kubeconfig's token has a line break or another invalid character.";
    throw permanentFailure("kubeconfig", message);
  }
  if (!cluster["proxy-url"]) delete credentials.agent;
  return credentials;
}

async function resolveUser(access: ClusterAccess, abortSignal: AbortSignal): Promise<Fields> {
  const { exec, tokenFile, ...user } = access.user;
  if (typeof tokenFile === "string" && tokenFile) user.token = await readFile(tokenFile, "utf8");
  if (typeof user.token === "string") user.token = user.token.trim();
  return exec && !user.token ? { ...user, ...(await runCredentialPlugin(access, abortSignal)) } : user;
}

function configOf(cluster: Fields, user: Fields): KubeConfig {
  const name = "chosen";
  const config = new KubeConfig();
  config.loadFromString(
    JSON.stringify({
      clusters: [{ name, cluster }],
      users: [{ name, user }],
      contexts: [{ name, context: { cluster: name, user: name } }],
      "current-context": name,
    }),
  );
  // Share the original object: an auth provider stores its refreshed tokens there, and they must outlive this config.
  Object.assign(config.users[0] ?? {}, { authProvider: user["auth-provider"] });
  return config;
}
